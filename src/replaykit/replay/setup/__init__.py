"""Set-up: before the load, log accounts in and bind the workload's records to the target's own.

`run.set_up` takes these steps, and returns a plan that holds the outcome (`state`), so that it
reaches every worker:

1. `demand` reads the workload once. Each record that it names is a *want*, with its uses and the
   people who use it. A want's *heat* is its uses and those of the records inside it.
2. `logins` logs each account in, and keeps it logged in during the load.
3. `listing` finds the target's records. Those of one kind, in one parent, as one account sees them,
   are a *shelf*.
4. `people` gives each captured person an account.
5. `binder` gives each want a record from its shelf, hottest first. `picker` chooses the records,
   and `terms` the values to search by.

`sender` sends all of set-up's requests. `bind` is set-up as a command of its own, which can make
missing records (`create`) and save the result (`stored`).

For example, the rows name product 17 in 900 requests, by its slug and by its id. Set-up lists
`GET /api/products`, and binds product 17 to the first item. All 900 requests then go to that item.
"""
