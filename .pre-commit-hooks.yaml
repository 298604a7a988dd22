- id: proxywatch
  name: proxywatch check
  description: Finds proxy settings that would fail. proxywatch must be on the PATH.
  entry: proxywatch check --output text .
  language: system
  # One file may give variables to another, so all are checked together.
  pass_filenames: false
