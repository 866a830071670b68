//go:build cassandra

package cassandra

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/extenddb-go/extenddb/plugins/cassandra/internal/cql"
	"github.com/extenddb-go/extenddb/plugins/cassandra/testdb"
	"github.com/extenddb-go/extenddb/sdk"
)

// behindTLS puts a node behind TLS, on another port, with a certificate for example.com and loopback.
func behindTLS(t *testing.T, node string) (address, caFile string) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw}), 0o600))
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: certified.TLS.Certificates})
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, from)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", node); err == nil {
				go relay(client, server)
				go relay(server, client)
			}
		}
	}()
	return listener.Addr().String(), caFile
}

func TestOpenVerifiesTheServerAndNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	config, err := cql.ParseURL(os.Getenv(testdb.Env))
	must(t, err)
	node := config.Hosts[0]
	secured, ca := behindTLS(t, node)
	for rest, want := range map[string]string{
		secured + "/unmade?tls_ca=" + ca:                                  "",
		secured + "/unmade?tls_ca=" + ca + "&tls_server_name=example.com": "",
		secured + "/unmade?tls_ca=" + ca + "&tls_server_name=other.test":  "certificate is valid for",
		secured + "/unmade?tls=true":                                      "unknown authority",
		node + "/unmade?datacenter=elsewhere":                             "in datacenter elsewhere",
	} {
		store, err := open(t.Context(), sdk.Config{URL: "cassandra://user:secret@" + rest})
		if err == nil {
			store.Close()
		}
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%s: got the error %v, want %q", rest, err, want)
		}
	}
}
