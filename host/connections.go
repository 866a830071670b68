package host

import (
	"net"
	"net/http"
	"sync/atomic"
)

const connectionsPerMB = 8

// maxConnections is how many are served at once. More wait to be accepted.
func (c Config) maxConnections() int { return connectionsPerMB * c.MemoryMB }

// connections keeps idle clients from filling the limit, which would lock the others out.
type connections struct {
	limit int
	open  atomic.Int64
	// warn is called each time that a connection is not kept.
	warn func()
}

func (c *connections) track(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		c.open.Add(1)
	case http.StateClosed:
		c.open.Add(-1)
	}
}

// thin ends each connection with its answer while three quarters of the limit are open.
func (c *connections) thin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if int(c.open.Load()) > c.limit*3/4 {
			c.warn()
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
