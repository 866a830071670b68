# Untested: this project's checks neither build nor run this image.
#
#   docker build -f deploy/Dockerfile -t extenddb .
#   docker run --rm -v extenddb:/var/lib/extenddb extenddb init
#   docker run -v extenddb:/var/lib/extenddb -p 8000:8000 --stop-timeout 40 extenddb

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/ ./host/cmd/... \
    ./plugins/postgres/cmd/... ./plugins/mongodb/cmd/... ./plugins/cassandra/cmd/...

FROM alpine:3.22
RUN addgroup -g 10001 extenddb \
    && adduser -D -H -u 10001 -G extenddb extenddb \
    && install -d -o extenddb -g extenddb -m 700 /var/lib/extenddb
COPY --from=build /out/ /usr/local/bin/
USER 10001:10001
WORKDIR /var/lib/extenddb
VOLUME /var/lib/extenddb
ENV EXTENDDB_DATA_DIR=/var/lib/extenddb EXTENDDB_LISTEN=:8000
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["extenddb", "healthcheck"]
ENTRYPOINT ["extenddb"]
CMD ["serve"]
