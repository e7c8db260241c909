"""Which requests belong to one session, and which sessions to one person.

A *session* is one visit: it is replayed in order, with its own cookies, and it ends after 30 idle
minutes. *People* matter for privacy, since a value may be kept only if several people sent it.

`identity` reads what a request says about its sender. A *mark* is a credential or a cookie that a
visitor keeps sending. `grouping` takes requests in order of time, and uses the best evidence:

1. the header or cookie that the user named as the session key;
2. a mark that a reply gave to one visitor, or that this client has sent before;
3. the connection, and then the address with the user agent, unless the request contradicts them.

`people` then joins sessions by user name, or else by address. In doubt it counts fewer people,
so that fewer values are kept.

For example, two colleagues share an office address and a browser version, and each logs in. The
replies give them different session cookies, so their requests form two sessions, and their user
names make them two people. In an access log with no cookies and no user names, they would be one
session and one person.
"""
