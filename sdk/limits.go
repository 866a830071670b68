package sdk

import (
	"cmp"
	"fmt"
)

// The limits that every request keeps within.
const (
	MaxPartitionBytes = 128
	// MaxSortBytes leaves a whole key small enough for a PostgreSQL b-tree entry.
	MaxSortBytes = 2304
	// MaxValueBytes bounds a value, and a log entry.
	MaxValueBytes = 4 << 20
	MaxGetKeys    = 1024
	// MaxCommitOperations bounds a commit's checks, writes and derived writes together.
	MaxCommitOperations = 4096
	MaxShards           = 64
	MaxSegments         = 1_000_000
	// DefaultCommitBytes is [Description.MaxCommitBytes] for a plugin that sets none.
	DefaultCommitBytes = 64 << 20
	// MinCommitBytes is the least that a plugin may set it to.
	MinCommitBytes = 16 << 20
)

func require(holds bool, rule string) error {
	if holds {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrInvalid, rule)
}

func (id SpaceID) validate() error { return require(id > 0, "a space id must be positive") }

func (s Space) validate() error {
	if s.Derived {
		return cmp.Or(s.ID.validate(), require(s.Shards == 0, "a derived space has no shards"))
	}
	return cmp.Or(s.ID.validate(), require(s.Shards >= 1 && s.Shards <= MaxShards, "a checked space has 1 to 64 shards"))
}

func (k Key) validate() error {
	return cmp.Or(k.Space.validate(),
		require(len(k.Partition) >= 1 && len(k.Partition) <= MaxPartitionBytes, "a partition has 1 to 128 bytes"),
		require(len(k.Sort) <= MaxSortBytes, "a sort key has at most 2,304 bytes"))
}

func (l Limit) validate() error {
	return require(l.Count >= 1 && l.Bytes >= 1, "a limit's count and bytes are at least 1")
}

func (c Consistency) validate(highest Consistency) error {
	return require(c >= Eventual && c <= highest, "this call has no such consistency")
}

func (r GetRequest) validate() error {
	for _, key := range r.Keys {
		if err := key.validate(); err != nil {
			return err
		}
	}
	return cmp.Or(r.Consistency.validate(Snapshot),
		require(len(r.Keys) >= 1 && len(r.Keys) <= MaxGetKeys, "a Get has 1 to 1,024 keys"),
		require(distinct(len(r.Keys), func(i int) Key { return r.Keys[i] }), "a Get names a key once"))
}

func (r RangeRequest) validate() error {
	return cmp.Or(Key{Space: r.Space, Partition: r.Partition}.validate(), r.Limit.validate(), r.Consistency.validate(Strong),
		require(max(len(r.Start), len(r.End)) <= MaxSortBytes+1, "a bound has at most 2,305 bytes"))
}

func (r ScanRequest) validate() error {
	return cmp.Or(r.Space.validate(), r.Limit.validate(), r.Consistency.validate(Strong),
		require(r.Segment.Index >= 0 && r.Segment.Index < r.Segment.Count && r.Segment.Count <= MaxSegments,
			"a segment is one of 1 to 1,000,000"),
		require(len(r.AfterPartition) <= MaxPartitionBytes && max(len(r.AfterSort), len(r.SortPrefix)) <= MaxSortBytes,
			"a scan's keys are too long"))
}

func (r ReadLogRequest) validate() error {
	return cmp.Or(LogPosition{Space: r.Space, Shard: r.Shard, Position: r.After}.validate(), r.Limit.validate())
}

func (p LogPosition) validate() error {
	return cmp.Or(p.Space.validate(),
		require(p.Shard >= 0 && p.Shard < MaxShards, "a shard is 0 to 63"),
		require(p.Position >= 0, "a position is not negative"))
}

func (c Commit) validate(maxBytes int) error {
	operations := len(c.Checks) + len(c.Writes) + len(c.Derived)
	err := cmp.Or(
		require(c.ID != Absent, "a commit needs an id"),
		require(operations <= MaxCommitOperations && len(c.Epochs) <= MaxCommitOperations, "a commit has at most 4,096 operations"),
		require(c.Size() <= maxBytes, "the commit is larger than the plugin's limit"),
		require(distinct(len(c.Epochs), func(i int) Key { return Key{Space: c.Epochs[i].Space} }), "a commit names a space's epoch once"),
		require(distinct(len(c.Checks), func(i int) Key { return c.Checks[i].Key }), "a commit checks a key once"),
		require(distinct(len(c.Writes), func(i int) Key { return c.Writes[i].Key }), "a commit writes a key once"),
		require(distinct(len(c.Derived), func(i int) Key { return c.Derived[i].Key }), "a commit writes a key once"))
	for _, e := range c.Epochs {
		err = cmp.Or(err, e.Space.validate(), require(e.Epoch >= 0, "an epoch is not negative"))
	}
	for _, check := range c.Checks {
		err = cmp.Or(err, c.validateCheckedKey(check.Key))
	}
	for _, w := range c.Writes {
		err = cmp.Or(err, c.validateCheckedKey(w.Key), validateValue(w.Value), validateValue(w.LogEntry))
	}
	for _, w := range c.Derived {
		err = cmp.Or(err, w.Key.validate(), validateValue(w.Value), require(w.Stamp >= 0, "a stamp is not negative"))
	}
	return err
}

func (c Commit) validateCheckedKey(key Key) error {
	_, named := c.Epoch(key.Space)
	return cmp.Or(key.validate(), require(named, "a commit names the epoch of each checked space"))
}

func validateValue(value []byte) error {
	return require(len(value) <= MaxValueBytes, "a value or a log entry has at most 4 MiB")
}

func distinct(count int, key func(int) Key) bool {
	if count < 2 {
		return true
	}
	seen := make(map[KeyID]struct{}, count)
	for i := range count {
		seen[key(i).ID()] = struct{}{}
	}
	return len(seen) == count
}
