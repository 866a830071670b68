package supervisor

import (
	"context"

	"github.com/extenddb-go/extenddb/sdk/client"
)

// Launch starts a plugin that nothing supervises, for a command that runs once. It honours a pin.
func Launch(ctx context.Context, command client.Command, sha256 string) (*client.Client, error) {
	if err := (binary{command: command, sha256: sha256}).checkPin(); err != nil {
		return nil, err
	}
	return client.Launch(ctx, command)
}
