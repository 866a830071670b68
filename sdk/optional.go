package sdk

import "github.com/prometheus/client_golang/prometheus"

// Measured is a [Store] with metrics of its own. The host serves them at /metrics, with
// "extenddb_plugin_" before each name.
type Measured interface {
	// Collectors is called once, after Open. Collecting must not touch the database.
	Collectors() []prometheus.Collector
}

// Volatile is a [Store] whose data may live in its process alone.
type Volatile interface {
	// Volatile reports whether the data ends with the process. The host then refuses an upgrade,
	// and stops rather than restart the plugin.
	Volatile() bool
}
