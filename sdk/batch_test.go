package sdk

import (
	"errors"
	"reflect"
	"slices"
	"testing"
)

// commitOver checks one single-letter partition for each letter of checks, and so on.
func commitOver(checks, writes, derived string) *PendingCommit {
	pending := &PendingCommit{}
	key := func(letter rune) Key { return Key{Space: 1, Partition: []byte{byte(letter)}} }
	for _, letter := range checks {
		pending.Checks = append(pending.Checks, Check{Key: key(letter)})
	}
	for _, letter := range writes {
		pending.Writes = append(pending.Writes, Write{Key: key(letter)})
	}
	for _, letter := range derived {
		pending.Derived = append(pending.Derived, DerivedWrite{Key: key(letter)})
	}
	return pending
}

func TestBatchesHoldIndependentCommits(t *testing.T) {
	for name, c := range map[string]struct {
		group []*PendingCommit
		want  [][]int
	}{
		"other keys":         {[]*PendingCommit{commitOver("a", "a", ""), commitOver("b", "b", "")}, [][]int{{0, 1}}},
		"one key checked":    {[]*PendingCommit{commitOver("a", "b", ""), commitOver("a", "c", "")}, [][]int{{0, 1}}},
		"one key written":    {[]*PendingCommit{commitOver("", "a", ""), commitOver("", "a", ""), commitOver("", "b", "")}, [][]int{{0, 2}, {1}}},
		"check, then write":  {[]*PendingCommit{commitOver("a", "", ""), commitOver("", "a", "")}, [][]int{{0}, {1}}},
		"write, then check":  {[]*PendingCommit{commitOver("a", "a", ""), commitOver("a", "", "")}, [][]int{{0}, {1}}},
		"one derived key":    {[]*PendingCommit{commitOver("", "", "a"), commitOver("", "", "a")}, [][]int{{0}, {1}}},
		"too many keys":      {[]*PendingCommit{commitOver("", "abc", ""), commitOver("", "de", ""), commitOver("", "f", "")}, [][]int{{0, 2}, {1}}},
		"one too large":      {[]*PendingCommit{commitOver("", "abcde", ""), commitOver("", "f", "")}, [][]int{{0}, {1}}},
		"derived keys, free": {[]*PendingCommit{commitOver("", "a", "bcdef"), commitOver("", "g", "")}, [][]int{{0, 1}}},
	} {
		var got [][]int
		err := InBatches(4, func(batch []*PendingCommit) error {
			var members []int
			for _, pending := range batch {
				members = append(members, slices.Index(c.group, pending))
			}
			got = append(got, members)
			return nil
		})(c.group)
		if err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got the batches %v and %v, want %v", name, got, err, c.want)
		}
	}
}

func TestAFailedBatchLeavesEarlierOutcomesAlone(t *testing.T) {
	group := []*PendingCommit{commitOver("", "a", ""), commitOver("", "a", ""), commitOver("", "a", "")}
	outcomes := []error{nil, ErrAborted}
	err := InBatches(4, func([]*PendingCommit) (err error) {
		err, outcomes = outcomes[0], outcomes[1:]
		return err
	})(group)
	if err != nil || group[0].Err != nil || !errors.Is(group[1].Err, ErrAborted) || !errors.Is(group[2].Err, ErrAborted) {
		t.Errorf("got %v for the group, and %v, %v, %v for its commits", err, group[0].Err, group[1].Err, group[2].Err)
	}
}
