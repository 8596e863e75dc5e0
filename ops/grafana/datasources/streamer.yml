# READER_USER is a role that `streamer grant` has let in.
apiVersion: 1
datasources:
  - name: Streamer
    uid: streamer
    type: grafana-postgresql-datasource
    isDefault: true
    url: $READER_HOST
    user: $READER_USER
    jsonData:
      database: $READER_DATABASE
      sslmode: $READER_SSLMODE
      postgresVersion: 1500
      maxOpenConns: 4
    secureJsonData:
      password: $READER_PASSWORD
