package cluster

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// ErrDown fails a request that was never sent.
var ErrDown = errors.New("the host is down")

// HTTPClient reaches the host, whatever port a request names.
func (h *Host) HTTPClient() *http.Client {
	return &http.Client{Timeout: Patience, Transport: &http.Transport{
		TLSClientConfig: h.TLS, MaxIdleConnsPerHost: 256, DisableCompression: true,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			endpoint := h.endpoint.Load()
			if endpoint == nil {
				return nil, ErrDown
			}
			return new(net.Dialer).DialContext(ctx, network, endpoint.Host)
		},
	}}
}

// Config points any of the SDK's clients at the running host, with retries off.
func (h *Host) Config() aws.Config {
	return aws.Config{
		Region: "us-east-1", BaseEndpoint: aws.String(h.Endpoint()), HTTPClient: h.HTTPClient(),
		Credentials: credentials.StaticCredentialsProvider{Value: h.Credentials},
		Retryer:     func() aws.Retryer { return aws.NopRetryer{} },
	}
}

// Get fetches a path such as /ready.
func (h *Host) Get(t testing.TB, path string) (status int, body string) {
	t.Helper()
	client := h.HTTPClient()
	defer client.CloseIdleConnections()
	response, err := client.Get(h.Endpoint() + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

// Metric sums the samples whose name and labels begin with a prefix. It is 0 if there are none.
func (h *Host) Metric(t testing.TB, prefix string) (sum float64) {
	t.Helper()
	_, text := h.Get(t, "/metrics")
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, prefix) {
			sample, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			if err != nil {
				t.Fatal(err)
			}
			sum += sample
		}
	}
	return sum
}

// CloseIdleConnections hangs up those of DB and Streams.
func (h *Host) CloseIdleConnections() {
	h.DB.Options().HTTPClient.(*http.Client).CloseIdleConnections()
	h.Streams.Options().HTTPClient.(*http.Client).CloseIdleConnections()
}
