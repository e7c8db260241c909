"""Links: request values that the client took from an earlier reply of its session.

1. `request_values` says how much evidence a value needs. A UUID needs none but being there, and
   the number 7 needs a lot.
2. `candidates` lists the places in a reply that hold the value, each with an extractor. `patterns`
   makes regular expressions for a value that stands in a script or in prose.
3. `features` measures each candidate against the request, and `scores` weighs the features.
4. `extraction_rules` makes the best candidate's extractor hold for other data, with help from
   `selectors`, and checks it on the captured reply.

`linker` runs those steps. `embedded` uses it for values inside a longer text, and `submissions`
links a whole form or object at once.

For example, a session creates a project with a generated name, gets the list
`{"projects": [{"id": 4, ...}, {"id": 7, "name": NAME}]}`, and asks for `/projects/7`. The candidate
is `$.projects[*].id`. It earns enough for being an id of the same entity. It finds several values,
so the rule adds `where: {name: <<gen.name>>}`, which picks the session's project on any target.

To add a feature, write a function in `features`, and give it a row of weights there.
"""
