package tracing_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/extenddb-go/extenddb/host/internal/tracing"
	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/memstore"
)

const (
	callerTrace = "0af7651916cd43dd8448eb211c80319c"
	callerSpan  = "b7ad6b7169203331"
)

func traceparent(flags string) http.Header {
	return http.Header{"Traceparent": {"00-" + callerTrace + "-" + callerSpan + "-" + flags}}
}

// collect runs work with a Tracer, and returns the spans that reach a collector, in order of ending.
func collect(t *testing.T, ratio float64, work func(*tracing.Tracer)) (spans []*otlp.Span) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &export); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("%s: %v", r.URL, err)
		}
		for _, resource := range export.ResourceSpans {
			spans = append(spans, resource.ScopeSpans[0].Spans...)
		}
	}))
	defer server.Close()
	tracer, err := tracing.New(tracing.Config{Endpoint: server.URL, SampleRatio: ratio, Logger: hclog.Default()})
	if err != nil {
		t.Fatal(err)
	}
	work(tracer)
	if err := tracer.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	return spans
}

func TestStorageCallsJoinTheCallersTrace(t *testing.T) {
	spans := collect(t, 0, func(tracer *tracing.Tracer) {
		store := tracer.Store(memstore.New())
		ctx, request := tracer.StartRequest(t.Context(), traceparent("01"), "Scan", "request-1")
		space := sdk.Space{ID: sdk.SpaceID(1), Shards: 1}
		// The first call is background work, which has no span.
		if err := errors.Join(store.EnsureSpace(t.Context(), space), store.EnsureSpace(ctx, space)); err != nil {
			t.Error(err)
		}
		if _, err := store.Fence(ctx, sdk.SpaceID(2), 1); !errors.Is(err, sdk.ErrNoSpace) {
			t.Errorf("got %v", err)
		}
		request.End("ResourceNotFoundException")
	})
	names := map[string]string{callerSpan: "caller"}
	var got []string
	for _, span := range slices.Backward(spans) {
		names[fmt.Sprintf("%x", span.SpanId)] = span.Name
		line := fmt.Sprintf("%x %s > %s", span.TraceId, names[fmt.Sprintf("%x", span.ParentSpanId)], span.Name)
		for _, a := range span.Attributes {
			line += " " + a.Key + "=" + a.Value.GetStringValue()
		}
		got = append(got, line)
	}
	want := []string{
		callerTrace + " caller > Scan rpc.method=Scan aws.request_id=request-1 error.type=ResourceNotFoundException",
		callerTrace + " Scan > storage.Fence error.type=NoEffect",
		callerTrace + " Scan > storage.EnsureSpace",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestSampling(t *testing.T) {
	for _, c := range []struct {
		ratio  float64
		header http.Header
		want   int
	}{{1, nil, 1}, {0, nil, 0}, {1, traceparent("00"), 0}, {1, traceparent("malformed"), 1}} {
		spans := collect(t, c.ratio, func(tracer *tracing.Tracer) {
			_, request := tracer.StartRequest(t.Context(), c.header, "not UTF-8: \xff", "")
			request.End("")
		})
		if len(spans) != c.want {
			t.Errorf("%+v: got %d spans", c, len(spans))
		}
	}
}

func TestOffCostsNothing(t *testing.T) {
	tracer, err := tracing.New(tracing.Config{})
	store, header := sdk.Store(memstore.New()), traceparent("01")
	if err != nil || tracer.Store(store) != store || tracer.Shutdown(t.Context()) != nil {
		t.Fatalf("got %v, %v", tracer, err)
	}
	if allocations := testing.AllocsPerRun(100, func() {
		_, request := tracer.StartRequest(context.Background(), header, "GetItem", "id")
		request.End("ThrottlingException")
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestARefusingCollectorIsLogged(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	var log bytes.Buffer
	tracer, err := tracing.New(tracing.Config{Endpoint: server.URL, SampleRatio: 1, Logger: hclog.New(&hclog.LoggerOptions{Output: &log})})
	if err != nil {
		t.Fatal(err)
	}
	for range 1500 { // Several batches.
		_, request := tracer.StartRequest(t.Context(), nil, "GetItem", "")
		request.End("")
	}
	if err := tracer.Shutdown(t.Context()); err != nil || strings.Count(log.String(), "dropping traces") != 1 {
		t.Errorf("got %v and the log %q", err, &log)
	}
}

func TestRefusesBadSettings(t *testing.T) {
	for _, config := range []tracing.Config{
		{Endpoint: "localhost:4318"}, {Endpoint: "http://"}, {Endpoint: "http://user:hunter2@localhost"},
		{Endpoint: "http://localhost", SampleRatio: 2}, {Endpoint: "http://localhost", SampleRatio: math.NaN()},
	} {
		if _, err := tracing.New(config); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v", config, err)
		}
	}
}
