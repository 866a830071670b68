# extenddb on PostgreSQL. Untested: this project's checks do not run this file.
#
#   (umask 077; echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env)
#   docker compose run --rm extenddb init      # prints the first credentials, once
#   docker compose up -d
#   docker compose cp extenddb:/var/lib/extenddb/tls/ca.pem .      # for AWS_CA_BUNDLE
#
# Back up both volumes: the first holds the key to the secrets in the second.

name: extenddb

services:
  extenddb:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    hostname: extenddb
    environment:
      EXTENDDB_PLUGIN: postgres
      EXTENDDB_STORAGE_URL: postgres://extenddb:${POSTGRES_PASSWORD:?set it in .env}@postgres/extenddb
    ports:
      # To serve other machines, drop the address and add this machine's names as EXTENDDB_TLS_NAMES.
      - 127.0.0.1:8000:8000
    volumes:
      - extenddb:/var/lib/extenddb
    read_only: true
    # The plugin's socket is in /tmp.
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 40s
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: extenddb
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, extenddb]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  extenddb:
  postgres:
