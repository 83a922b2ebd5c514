depends_on: [app]
