//go:build mongodb

package mongodb

import (
	"context"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/extenddb-go/extenddb/plugins/internal/dbtest"
	"github.com/extenddb-go/extenddb/sdk"
)

func BenchmarkStore(b *testing.B) {
	url := newDatabase(b)
	s := readyStore(b, url)
	dbtest.Compare(b, s, openBare(b, url, s.db.Name()))
}

func BenchmarkMakeAndDropSpace(b *testing.B) {
	dbtest.MakeAndDropSpaces(b, readyStore(b, newDatabase(b)))
}

// bareDriver does the equivalent work in a plain collection, with a connection for each caller.
type bareDriver struct{ rows *mongo.Collection }

type bareRow struct {
	ID    string `bson:"_id"`
	Value []byte `bson:"value"`
}

func openBare(b *testing.B, url, database string) bareDriver {
	client, err := mongo.Connect(options.Client().ApplyURI(url + "&w=majority&journal=true&minPoolSize=64"))
	dbtest.Must(b, err)
	b.Cleanup(func() { dbtest.Must(b, client.Disconnect(context.Background())) })
	return bareDriver{client.Database(database).Collection("bare")}
}

func (d bareDriver) Put(ctx context.Context, key sdk.Key, value []byte) error {
	return dbtest.ErrorOf(d.rows.ReplaceOne(ctx, withID(rowID(key)), bson.D{{Key: "value", Value: value}}, options.Replace().SetUpsert(true)))
}

func (d bareDriver) Get(ctx context.Context, key sdk.Key) error {
	return d.rows.FindOne(ctx, withID(rowID(key))).Decode(&bareRow{})
}

func (d bareDriver) First100(ctx context.Context, partition []byte) error {
	cursor, err := d.rows.Find(ctx, under(rowID(sdk.Key{Space: dbtest.Space.ID, Partition: partition})), options.Find().SetSort(withID(1)).SetLimit(100))
	if err != nil {
		return err
	}
	return cursor.All(ctx, &[]bareRow{})
}
