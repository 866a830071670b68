// Package testdb gives each test an empty database on a real PostgreSQL server.
package testdb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	neturl "net/url"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// Env names the variable that holds the server's URL. Its role must have CREATEDB.
const Env = "EXTENDDB_TEST_POSTGRES_URL"

// Create makes an empty database and returns its URL. Drop removes it, ending its sessions.
func Create(ctx context.Context) (url string, drop func() error, err error) {
	server := os.Getenv(Env)
	location, err := neturl.Parse(server)
	if server == "" || err != nil {
		return "", nil, errors.New("set " + Env + " to the URL that `make db-up DB=postgres` prints")
	}
	name := "extenddb_test_" + strings.ToLower(rand.Text())
	if err := execute(ctx, server, "CREATE DATABASE "+name); err != nil {
		return "", nil, fmt.Errorf("creating a test database: %w", err)
	}
	location.Path = "/" + name
	return location.String(), func() error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		return execute(ctx, server, "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)")
	}, nil
}

func execute(ctx context.Context, url, statement string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
