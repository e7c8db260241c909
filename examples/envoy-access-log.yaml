# An Envoy or Istio access log that replaykit imports with no options. Beyond the default format, it
# has the peer's address, the scheme and the cookies that identify a session, so keep the log secret.
json_format:
  start_time: "%START_TIME%"
  duration: "%DURATION%"
  method: "%REQ(:METHOD)%"
  path: "%REQ(X-ENVOY-ORIGINAL-PATH?:PATH)%"
  authority: "%REQ(:AUTHORITY)%"
  scheme: "%REQ(X-FORWARDED-PROTO)%"
  response_code: "%RESPONSE_CODE%"
  bytes_received: "%BYTES_RECEIVED%"
  downstream_remote_address: "%DOWNSTREAM_REMOTE_ADDRESS%"
  x_forwarded_for: "%REQ(X-FORWARDED-FOR)%"
  user_agent: "%REQ(USER-AGENT)%"
  headers.cookie: "%REQ(COOKIE)%"
