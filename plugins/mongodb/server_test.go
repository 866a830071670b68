//go:build mongodb

package mongodb

import (
	"context"
	neturl "net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/extenddb-go/extenddb/plugins/internal/dbtest"
	"github.com/extenddb-go/extenddb/sdk"
)

// withRole returns the URL for a new user, who has one role on the URL's database.
func withRole(t *testing.T, url, role string) string {
	t.Helper()
	s := openStore(t, url)
	admin, user := s.client.Database("admin"), s.db.Name()+"_"+role
	dbtest.Must(t, admin.RunCommand(t.Context(), bson.D{
		{Key: "createUser", Value: user}, {Key: "pwd", Value: dbtest.Password},
		{Key: "roles", Value: bson.A{bson.M{"role": role, "db": s.db.Name()}}},
	}).Err())
	t.Cleanup(func() { dbtest.Must(t, admin.RunCommand(context.Background(), bson.M{"dropUser": user}).Err()) })
	return dbtest.WithUser(t, url, user)
}

func TestMalformedURLsAreRefused(t *testing.T) {
	dbtest.ExpectRefusal(t, Plugin(), "postgres://user:"+dbtest.Password+"@127.0.0.1/db", "must start with mongodb://")
	dbtest.ExpectRefusal(t, Plugin(), "mongodb://user:"+dbtest.Password+"%zz@127.0.0.1/db", "percent-encode")
	dbtest.ExpectRefusal(t, Plugin(), "mongodb://user:"+dbtest.Password+"@127.0.0.1/db?tls=maybe", "option")
}

func TestPrivileges(t *testing.T) {
	url := newDatabase(t)
	readyStore(t, url)
	dbtest.ExpectRefusal(t, Plugin(), dbtest.WithUser(t, url, "extenddb"), "check the user, the password")
	dbtest.ExpectRefusal(t, Plugin(), withRole(t, url, "read"), "readWrite")
	anonymous, err := neturl.Parse(url)
	dbtest.Must(t, err)
	anonymous.User, anonymous.RawQuery = nil, ""
	dbtest.ExpectRefusal(t, Plugin(), anonymous.String(), "name a user")
}

func TestAStandaloneIsRefused(t *testing.T) {
	t.Parallel()
	url, _, _ := dbtest.OwnServer(t, Plugin(), "STANDALONE=1")
	dbtest.ExpectRefusal(t, Plugin(), url, "standalone, which has no transactions")
	dbtest.ExpectRefusal(t, Plugin(), url+"?replicaSet=extenddb", "--replSet")
}

func TestOwnServer(t *testing.T) {
	t.Parallel()
	url, certificate, control := dbtest.OwnServer(t, Plugin())

	t.Run("TLS is verified", func(t *testing.T) {
		dbtest.ExpectRefusal(t, Plugin(), url+"&tls=true", "set tlsCAFile")
		verified := url + "&tls=true&tlsCAFile=" + neturl.QueryEscape(certificate)
		dbtest.ExpectRefusal(t, Plugin(), strings.Replace(verified, "127.0.0.1", "localhost", 1), "host name")
		dbtest.Commit(t, readyStore(t, verified), dbtest.Put([]byte("x"), dbtest.NewKey(dbtest.Space.ID)))
	})

	t.Run("service resumes after a crash", func(t *testing.T) {
		// The options that would weaken a commit are overridden.
		s, key := readyStore(t, url+"&w=0&journal=false"), dbtest.NewKey(dbtest.Space.ID)
		dbtest.Commit(t, s, dbtest.Put([]byte("durable"), key))
		control("kill")
		if _, err := s.Commit(t.Context(), dbtest.Put([]byte("lost"), key)); err == nil || sdk.NoEffect(err) {
			t.Errorf("without a server a commit gave %v, want an unknown outcome", err)
		}
		dbtest.ExpectRefusal(t, Plugin(), dbtest.WithUser(t, url, "extenddb"), "check that the server is running")
		control("start")
		for deadline := time.Now().Add(time.Minute); s.client.Ping(t.Context(), nil) != nil; {
			if time.Now().After(deadline) {
				t.Fatal("the store did not find the server again")
			}
		}
		dbtest.ExpectValue(t, s, key, "durable")
		dbtest.Commit(t, s, dbtest.Put([]byte("resumed"), key))
	})
}

// Left alone, a stalled transaction would outlast these calls' deadline.
func TestAStalledTransactionIsEvicted(t *testing.T) {
	t.Parallel()
	url := withRole(t, newDatabase(t), "readWrite")
	stalled := readyStore(t, url)
	var calls sync.WaitGroup
	defer calls.Wait()
	for space, call := range map[sdk.SpaceID]func(context.Context, *store, sdk.Key) error{
		2: func(ctx context.Context, s *store, key sdk.Key) error {
			_, err := s.Commit(ctx, dbtest.Put([]byte("x"), key))
			return err
		},
		3: func(ctx context.Context, s *store, key sdk.Key) error {
			_, err := s.Fence(ctx, key.Space, 1)
			return err
		},
		4: func(ctx context.Context, s *store, key sdk.Key) error {
			return s.TrimLog(ctx, sdk.LogPosition{Space: key.Space, Position: 1})
		},
		5: func(ctx context.Context, s *store, key sdk.Key) error {
			return s.DropSpace(ctx, sdk.DropRequest{Space: key.Space})
		},
	} {
		dbtest.Must(t, stalled.EnsureSpace(t.Context(), sdk.Space{ID: space, Shards: 1}))
		other, key := openStore(t, url), dbtest.NewKey(space)
		dbtest.Commit(t, other, dbtest.Put([]byte("x"), key))
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			attempts := 0
			err := stalled.transact(ctx, func(transaction context.Context) error {
				if attempts++; attempts > 1 {
					return nil
				}
				for _, id := range []string{guardID(space, 0), headID(space, 0)} {
					if _, err := stalled.data.UpdateByID(transaction, id, bson.M{"$inc": bson.M{"touches": 1}}); err != nil {
						return err
					}
				}
				return call(ctx, other, key)
			})
			if err != nil || attempts != 2 {
				t.Errorf("space %d: got %v after %d attempts, want the call to succeed and the stalled transaction to run again", space, err, attempts)
			}
		})
	}
}
