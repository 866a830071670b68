# A test node. cassandra.sh fills in the @NAMES@. Size limits and tombstone thresholds stay at
# their defaults, so that what passes here passes on a stock server.
cluster_name: extenddb
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
num_tokens: 1
initial_token: "@TOKEN@"
listen_address: @ADDRESS@
rpc_address: @ADDRESS@
native_transport_port: @PORT@
storage_port: @STORAGE_PORT@
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters: [{seeds: "@SEEDS@"}]

# An acknowledged write must survive kill -9.
commitlog_sync: batch
paxos_variant: v2
auto_snapshot: false

# For a small machine that also runs the tests.
file_cache_size: 64MiB
networking_cache_size: 32MiB
key_cache_size: 0MiB
counter_cache_size: 0MiB
concurrent_compactors: 1
read_request_timeout: 10s
write_request_timeout: 10s

# Every statement that writes, for "cassandra.sh audit".
audit_logging_options:
  enabled: @AUDIT@
  included_categories: DML
  logger:
    - class_name: FileAuditLogger
