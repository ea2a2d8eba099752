# Without initialDelay=0, Camel would wait a second before it looks.
- from:
    uri: "file:in?readLock=none&initialDelay=0"
    steps:
      - to: "file:out"
