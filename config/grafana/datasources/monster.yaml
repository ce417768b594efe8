# Grafana fills in the variables from its environment. `monster db reader` makes the role.
apiVersion: 1
datasources:
  - name: monster
    uid: monster
    type: grafana-postgresql-datasource
    url: $MONSTER_DB_ADDRESS
    user: monster_reader
    secureJsonData:
      password: $MONSTER_READER_PASSWORD
    jsonData:
      database: monster
      sslmode: $MONSTER_DB_SSLMODE
      postgresVersion: 1500
      timeInterval: 1m
      # Grafana's default of 100 is all that PostgreSQL allows by default, which would lock the collector out.
      maxOpenConns: 10
