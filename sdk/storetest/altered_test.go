package storetest

import (
	"context"

	"github.com/extenddb-go/extenddb/sdk"
)

// altered is a store with some of its calls replaced.
type altered struct {
	sdk.Store
	drop    func(context.Context, sdk.DropRequest) error
	fence   func(context.Context, sdk.SpaceID, int64) ([]int64, error)
	get     func(context.Context, sdk.GetRequest) ([]sdk.State, error)
	rangeOf func(context.Context, sdk.RangeRequest) (sdk.Page, error)
	scan    func(context.Context, sdk.ScanRequest) (sdk.Page, error)
	commit  func(context.Context, sdk.Commit) (sdk.CommitResult, error)
	readLog func(context.Context, sdk.ReadLogRequest) (sdk.LogPage, error)
}

func unaltered(inner sdk.Store) *altered {
	return &altered{inner, inner.DropSpace, inner.Fence, inner.Get, inner.Range, inner.Scan, inner.Commit, inner.ReadLog}
}

func (a *altered) DropSpace(ctx context.Context, req sdk.DropRequest) error { return a.drop(ctx, req) }

func (a *altered) Fence(ctx context.Context, space sdk.SpaceID, epoch int64) ([]int64, error) {
	return a.fence(ctx, space, epoch)
}

func (a *altered) Get(ctx context.Context, req sdk.GetRequest) ([]sdk.State, error) {
	return a.get(ctx, req)
}

func (a *altered) Range(ctx context.Context, req sdk.RangeRequest) (sdk.Page, error) {
	return a.rangeOf(ctx, req)
}

func (a *altered) Scan(ctx context.Context, req sdk.ScanRequest) (sdk.Page, error) {
	return a.scan(ctx, req)
}

func (a *altered) Commit(ctx context.Context, commit sdk.Commit) (sdk.CommitResult, error) {
	return a.commit(ctx, commit)
}

func (a *altered) ReadLog(ctx context.Context, req sdk.ReadLogRequest) (sdk.LogPage, error) {
	return a.readLog(ctx, req)
}
