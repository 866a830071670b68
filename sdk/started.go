package sdk

import (
	"os"

	"github.com/extenddb-go/extenddb/sdk/internal/transport"
)

// StartedByHost reports whether this process was launched as a plugin. It is for a program that
// is a plugin and something else too.
func StartedByHost() bool {
	return os.Getenv(transport.Handshake.MagicCookieKey) == transport.Handshake.MagicCookieValue
}
