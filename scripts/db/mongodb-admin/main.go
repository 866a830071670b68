// Command mongodb-admin stands in for mongosh, which conda-forge does not have.
//
// "initiate" makes new servers a replica set, waits until each is the primary or a secondary, and
// creates the user extenddb with the password on standard input. It is idempotent.
// "step-down" makes the primary hand over to another member.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// name is that of the replica set and of its user.
const name = "extenddb"

// Once the first user exists, the server refuses both steps of initiate as unauthorized.
const (
	unauthorized       = 13
	alreadyInitialized = 23
	userExists         = 51003
)

func main() {
	log.SetFlags(0)
	commands := map[string]func(context.Context, []string, string) error{"initiate": initiate, "step-down": stepDown}
	var password string
	if _, err := fmt.Scanln(&password); err != nil || len(os.Args) != 3 || commands[os.Args[1]] == nil {
		log.Fatal("usage: mongodb-admin initiate|step-down HOST:PORT[,HOST:PORT...] < PASSWORD-FILE")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	err := commands[os.Args[1]](ctx, strings.Split(os.Args[2], ","), password)
	cancel()
	if err != nil {
		log.Fatalf("mongodb-admin: %v", err)
	}
}

func initiate(ctx context.Context, addresses []string, password string) error {
	var members bson.A
	var admins []*mongo.Database
	for i, address := range addresses {
		client, err := mongo.Connect(options.Client().SetHosts([]string{address}).SetDirect(true))
		if err != nil {
			return err
		}
		members, admins = append(members, bson.M{"_id": i, "host": address}), append(admins, client.Database("admin"))
	}
	config := bson.M{"_id": name, "members": members, "settings": bson.M{"electionTimeoutMillis": 2000, "heartbeatIntervalMillis": 500}}
	if err := unlessDone(admins[0].RunCommand(ctx, bson.M{"replSetInitiate": config}).Err()); err != nil {
		return err
	}
	return retry(ctx, func() error {
		primary, err := findPrimary(ctx, admins)
		if err != nil {
			return err
		}
		return unlessDone(primary.RunCommand(ctx, bson.D{
			{Key: "createUser", Value: name}, {Key: "pwd", Value: password}, {Key: "roles", Value: bson.A{"root"}},
		}).Err())
	})
}

// findPrimary also requires that every other member could take over.
func findPrimary(ctx context.Context, admins []*mongo.Database) (primary *mongo.Database, err error) {
	for i, admin := range admins {
		var hello struct {
			Primary   bool `bson:"isWritablePrimary"`
			Secondary bool `bson:"secondary"`
		}
		switch err := admin.RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello); {
		case err != nil:
			return nil, err
		case hello.Primary:
			primary = admin
		case !hello.Secondary:
			return nil, fmt.Errorf("member %d is not ready", i+1)
		}
	}
	if primary == nil {
		return nil, errors.New("there is no primary")
	}
	return primary, nil
}

func stepDown(ctx context.Context, addresses []string, password string) error {
	client, err := mongo.Connect(options.Client().SetHosts(addresses).SetReplicaSet(name).
		SetAuth(options.Credential{Username: name, Password: password}))
	if err != nil {
		return err
	}
	// The server refuses while no secondary is both caught up and electable.
	return retry(ctx, func() error {
		command := bson.D{{Key: "replSetStepDown", Value: 3}, {Key: "secondaryCatchUpPeriodSecs", Value: 2}}
		return client.Database("admin").RunCommand(ctx, command).Err()
	})
}

func retry(ctx context.Context, step func() error) error {
	for {
		if err := step(); err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func unlessDone(err error) error {
	refusal, ok := errors.AsType[mongo.CommandError](err)
	if ok && slices.Contains([]int32{unauthorized, alreadyInitialized, userExists}, refusal.Code) {
		return nil
	}
	return err
}
