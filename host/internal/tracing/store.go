package tracing

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	"github.com/extenddb-go/extenddb/sdk"
)

// Store gives each storage call of a traced request a span. It is timed in the host, so it covers
// the hop to the plugin and the database's work together. Background work is not traced.
func (t *Tracer) Store(store sdk.Store) sdk.Store {
	if t == nil {
		return store
	}
	return &tracedStore{store: store, tracer: t.tracer}
}

type tracedStore struct {
	store  sdk.Store
	tracer trace.Tracer
}

func (s *tracedStore) start(ctx context.Context, name string) Span {
	if !trace.SpanFromContext(ctx).IsRecording() {
		return Span{}
	}
	_, span := s.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindClient))
	return Span{span}
}

func (s Span) endCall(err *error) {
	switch {
	case *err == nil:
		s.End("")
	case sdk.NoEffect(*err):
		s.End("NoEffect")
	default:
		s.End("Failed")
	}
}

func (s *tracedStore) Migrate(ctx context.Context, req sdk.MigrateRequest) (_ sdk.MigrateReport, err error) {
	defer s.start(ctx, "storage.Migrate").endCall(&err)
	return s.store.Migrate(ctx, req)
}

func (s *tracedStore) EnsureSpace(ctx context.Context, space sdk.Space) (err error) {
	defer s.start(ctx, "storage.EnsureSpace").endCall(&err)
	return s.store.EnsureSpace(ctx, space)
}

func (s *tracedStore) DropSpace(ctx context.Context, req sdk.DropRequest) (err error) {
	defer s.start(ctx, "storage.DropSpace").endCall(&err)
	return s.store.DropSpace(ctx, req)
}

func (s *tracedStore) Fence(ctx context.Context, space sdk.SpaceID, epoch int64) (_ []int64, err error) {
	defer s.start(ctx, "storage.Fence").endCall(&err)
	return s.store.Fence(ctx, space, epoch)
}

func (s *tracedStore) Get(ctx context.Context, req sdk.GetRequest) (_ []sdk.State, err error) {
	defer s.start(ctx, "storage.Get").endCall(&err)
	return s.store.Get(ctx, req)
}

func (s *tracedStore) Range(ctx context.Context, req sdk.RangeRequest) (_ sdk.Page, err error) {
	defer s.start(ctx, "storage.Range").endCall(&err)
	return s.store.Range(ctx, req)
}

func (s *tracedStore) Scan(ctx context.Context, req sdk.ScanRequest) (_ sdk.Page, err error) {
	defer s.start(ctx, "storage.Scan").endCall(&err)
	return s.store.Scan(ctx, req)
}

func (s *tracedStore) Commit(ctx context.Context, commit sdk.Commit) (_ sdk.CommitResult, err error) {
	defer s.start(ctx, "storage.Commit").endCall(&err)
	return s.store.Commit(ctx, commit)
}

func (s *tracedStore) ReadLog(ctx context.Context, req sdk.ReadLogRequest) (_ sdk.LogPage, err error) {
	defer s.start(ctx, "storage.ReadLog").endCall(&err)
	return s.store.ReadLog(ctx, req)
}

func (s *tracedStore) TrimLog(ctx context.Context, through sdk.LogPosition) (err error) {
	defer s.start(ctx, "storage.TrimLog").endCall(&err)
	return s.store.TrimLog(ctx, through)
}

func (s *tracedStore) Close() error { return s.store.Close() }
