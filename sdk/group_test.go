package sdk

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
)

// heldGroup is a CommitGroup whose apply waits for its outcome on release.
type heldGroup struct {
	*CommitGroup
	sizes   chan int
	release chan error
}

func newHeldGroup(parallel int) heldGroup {
	g := heldGroup{sizes: make(chan int, 1000), release: make(chan error)}
	g.CommitGroup = NewCommitGroup(parallel, func(group []*PendingCommit) error {
		g.sizes <- len(group)
		for _, pending := range group {
			if len(pending.Epochs) > 0 {
				pending.Err = ErrStaleEpoch
			}
		}
		return <-g.release
	})
	return g
}

// send returns once the commit runs or waits.
func (g heldGroup) send(ctx context.Context, commit Commit) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		_, err := g.Commit(ctx, commit)
		outcome <- err
	}()
	synctest.Wait()
	return outcome
}

func (g heldGroup) finish(t *testing.T, wantSizes ...int) {
	t.Helper()
	close(g.release)
	synctest.Wait()
	var sizes []int
	for len(g.sizes) > 0 {
		sizes = append(sizes, <-g.sizes)
	}
	if !slices.Equal(sizes, wantSizes) {
		t.Errorf("the groups had %v commits, want %v", sizes, wantSizes)
	}
}

func TestWaitingCommitsShareAGroupAndKeepTheirOutcomes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newHeldGroup(1)
		first, stale, good := g.send(t.Context(), Commit{}), g.send(t.Context(), Commit{Epochs: []SpaceEpoch{{}}}), g.send(t.Context(), Commit{})
		g.finish(t, 1, 2)
		if a, b, c := <-first, <-stale, <-good; a != nil || !errors.Is(b, ErrStaleEpoch) || c != nil {
			t.Errorf("got the outcomes %v, %v and %v", a, b, c)
		}
	})
}

func TestAGroupsErrorIsTheOutcomeOfAllItsCommits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, failure := newHeldGroup(1), errors.New("the disk is full")
		g.send(t.Context(), Commit{})
		a, b := g.send(t.Context(), Commit{}), g.send(t.Context(), Commit{})
		g.release <- nil
		g.release <- failure
		later := g.send(t.Context(), Commit{})
		g.finish(t, 1, 2, 1)
		if a, b, later := <-a, <-b, <-later; !errors.Is(a, failure) || !errors.Is(b, failure) || later != nil {
			t.Errorf("got the outcomes %v, %v and %v", a, b, later)
		}
	})
}

func TestGroupsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newHeldGroup(1)
		for range 1 + maxGroupCommits {
			g.send(t.Context(), Commit{})
		}
		for range 3 {
			g.send(t.Context(), Commit{Writes: []Write{{Value: make([]byte, maxGroupBytes/2)}}})
		}
		g.finish(t, 1, maxGroupCommits, 2, 1)
	})
}

func TestGroupsRunInParallelUpToTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newHeldGroup(2)
		for range 3 {
			g.send(t.Context(), Commit{})
		}
		if running := len(g.sizes); running != 2 {
			t.Errorf("%d groups run, want 2", running)
		}
		g.finish(t, 1, 1, 1)
	})
}

func TestOnlyACommitThatStillWaitsIsAbortedByItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newHeldGroup(1)
		ctx, cancel := context.WithCancel(t.Context())
		g.send(ctx, Commit{})
		g.send(ctx, Commit{})
		follower := g.send(ctx, Commit{})
		g.release <- nil
		synctest.Wait()
		waiting := g.send(ctx, Commit{})
		cancel()
		if err := <-waiting; !errors.Is(err, ErrAborted) {
			t.Errorf("the waiting commit got %v", err)
		}
		g.finish(t, 1, 2)
		if err := <-follower; err != nil {
			t.Errorf("the commit that was being applied got %v", err)
		}
	})
}
