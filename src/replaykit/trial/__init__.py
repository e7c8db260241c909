"""`import --try URL`: run the new workload on a target, and repair what import got wrong.

1. `loop` imports into a private folder, and `iterations` runs that workload twice. Of a timeline it
   runs a `sample` of sessions. One import and its run are an `attempt`.
2. `differences` compares each live reply with the recorded one, by content. It also sees when a
   request did not send back what an earlier reply gave under the same name (`earlier_values`).
3. For the earliest difference, `repairs` proposes policy rules: `keep` a word that the target
   itself serves (`vocabulary`), `link` a value to a reply, or `generate` it.
4. `loop` imports again with one proposal and runs that. The proposal stays only if it removes the
   difference and breaks no step that worked.
5. `rules_file` stores the repairs that stayed, and `outcome` describes what is left.

Take `POST /albums` with `{"title": "demo"}`. The first iteration gets 201 and the second 409. The
trial proposes `{field: json.title, route: POST /albums, action: generate}`. Both then get 201, and
the rule is written to NAME.rules.yaml.

Only workloads that passed the final scan are ever run, so no hidden value is sent.
"""
