decls:
  # Its pools and its sorted maps do not show in what it returns.
  encoding/json.Marshal: false
