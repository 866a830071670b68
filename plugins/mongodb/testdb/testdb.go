// Package testdb gives each test an empty database on a real MongoDB replica set.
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

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// Env names the variable that holds the server's URL. If that has a user, it needs authSource.
const Env = "EXTENDDB_TEST_MONGODB_URL"

// Create returns the URL of an empty database. Drop removes it.
func Create(ctx context.Context) (url string, drop func() error, err error) {
	server := os.Getenv(Env)
	location, err := neturl.Parse(server)
	if server == "" || err != nil {
		return "", nil, errors.New("set " + Env + " to the URL that `make db-up DB=mongodb` prints")
	}
	// MongoDB makes a database at its first write, so there is only the server to check.
	if err := withClient(ctx, server, func(client *mongo.Client) error { return client.Ping(ctx, nil) }); err != nil {
		return "", nil, fmt.Errorf("reaching the test server: %w", err)
	}
	name := "extenddb_test_" + strings.ToLower(rand.Text())
	location.Path = "/" + name
	return location.String(), func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
		defer cancel()
		return withClient(ctx, server, func(client *mongo.Client) error {
			return errors.Join(endTransactions(ctx, client, name), client.Database(name).Drop(ctx))
		})
	}, nil
}

// endTransactions aborts what killed plugins left open. A drop would wait up to 90 seconds for it.
func endTransactions(ctx context.Context, client *mongo.Client, database string) error {
	admin := client.Database("admin")
	cursor, err := admin.Aggregate(ctx, bson.A{
		bson.M{"$currentOp": bson.M{"idleSessions": true}},
		bson.M{"$match": bson.M{"appName": "extenddb:" + database, "transaction": bson.M{"$exists": true}}},
		bson.M{"$project": bson.M{"id": "$lsid.id"}},
	})
	if err != nil {
		return err
	}
	var sessions []bson.Raw
	if err := cursor.All(ctx, &sessions); err != nil || len(sessions) == 0 {
		return err
	}
	return admin.RunCommand(ctx, bson.M{"killSessions": sessions}).Err()
}

func withClient(ctx context.Context, url string, use func(*mongo.Client) error) error {
	client, err := mongo.Connect(options.Client().SetServerSelectionTimeout(10 * time.Second).ApplyURI(url))
	if err != nil {
		return err
	}
	return errors.Join(use(client), client.Disconnect(ctx))
}
