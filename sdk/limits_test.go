package sdk

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func validCommit() Commit {
	key := Key{Space: 1, Partition: make([]byte, MaxPartitionBytes), Sort: make([]byte, MaxSortBytes)}
	return Commit{
		ID:      NewVersion(),
		Epochs:  []SpaceEpoch{{Space: 1}},
		Checks:  []Check{{Key: key}},
		Writes:  []Write{{Key: key, Value: make([]byte, MaxValueBytes), LogEntry: make([]byte, MaxValueBytes)}},
		Derived: []DerivedWrite{{Key: Key{Space: 2, Partition: []byte("p")}}},
	}
}

func manyKeys(count int) (keys []Key) {
	for i := range count {
		keys = append(keys, Key{Space: 1, Partition: fmt.Append(nil, i)})
	}
	return keys
}

func expectRefusal(t *testing.T, err error, rule string) {
	t.Helper()
	if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), rule) {
		t.Errorf("got the error %v, want ErrInvalid with %q", err, rule)
	}
}

func TestCommitLimits(t *testing.T) {
	size := validCommit().Size()
	if err := validCommit().validate(size); err != nil {
		t.Fatal(err)
	}
	expectRefusal(t, validCommit().validate(size-1), "larger than")
	for rule, spoil := range map[string]func(*Commit){
		"needs an id":           func(c *Commit) { c.ID = Absent },
		"names the epoch":       func(c *Commit) { c.Epochs = nil },
		"epoch once":            func(c *Commit) { c.Epochs = append(c.Epochs, c.Epochs[0]) },
		"epoch is not negative": func(c *Commit) { c.Epochs[0].Epoch = -1 },
		"checks a key once":     func(c *Commit) { c.Checks = append(c.Checks, c.Checks[0]) },
		"writes a key once":     func(c *Commit) { c.Writes = append(c.Writes, Write{Key: c.Writes[0].Key}) },
		"a partition has":       func(c *Commit) { c.Checks[0].Key.Partition = nil },
		"128 bytes":             func(c *Commit) { c.Writes[0].Key.Partition = make([]byte, MaxPartitionBytes+1) },
		"a sort key has":        func(c *Commit) { c.Derived[0].Key.Sort = make([]byte, MaxSortBytes+1) },
		"a value":               func(c *Commit) { c.Writes[0].Value = make([]byte, MaxValueBytes+1) },
		"a log entry":           func(c *Commit) { c.Writes[0].LogEntry = make([]byte, MaxValueBytes+1) },
		"stamp is not negative": func(c *Commit) { c.Derived[0].Stamp = -1 },
		"4,096 operations": func(c *Commit) {
			for _, key := range manyKeys(MaxCommitOperations - 2) {
				c.Checks = append(c.Checks, Check{Key: key})
			}
		},
	} {
		commit := validCommit()
		spoil(&commit)
		expectRefusal(t, commit.validate(MinCommitBytes), rule)
	}
}

func TestOtherLimits(t *testing.T) {
	one, partition := Limit{Count: 1, Bytes: 1}, []byte("p")
	type request interface{ validate() error }
	for _, valid := range []request{
		GetRequest{Keys: manyKeys(MaxGetKeys), Consistency: Snapshot},
		RangeRequest{Space: 1, Partition: partition, End: make([]byte, MaxSortBytes+1), Limit: one},
		ScanRequest{Space: 1, Segment: Segment{Index: MaxSegments - 1, Count: MaxSegments}, Limit: one},
		Space{ID: 1, Shards: MaxShards},
		ReadLogRequest{Space: 1, Shard: MaxShards - 1, Limit: one},
	} {
		if err := valid.validate(); err != nil {
			t.Errorf("%T: %v", valid, err)
		}
	}
	for rule, invalid := range map[string]request{
		"1 to 1,024 keys":     GetRequest{Keys: manyKeys(MaxGetKeys + 1)},
		"a Get has":           GetRequest{},
		"a key once":          GetRequest{Keys: append(manyKeys(2), manyKeys(1)...)},
		"no such consistency": RangeRequest{Space: 1, Partition: partition, Limit: one, Consistency: Snapshot},
		"a bound has":         RangeRequest{Space: 1, Partition: partition, Start: make([]byte, MaxSortBytes+2), Limit: one},
		"at least 1":          RangeRequest{Space: 1, Partition: partition, Limit: Limit{Count: 1}},
		"a segment is":        ScanRequest{Space: 1, Segment: Segment{Index: 2, Count: 2}, Limit: one},
		"must be positive":    Space{Shards: 1},
		"1 to 64 shards":      Space{ID: 1},
		"has no shards":       Space{ID: 1, Derived: true, Shards: 1},
		"a shard is":          ReadLogRequest{Space: 1, Shard: MaxShards, Limit: one},
		"a position is":       LogPosition{Space: 1, Position: -1},
	} {
		expectRefusal(t, invalid.validate(), rule)
	}
}
