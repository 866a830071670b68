package testdb

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	neturl "net/url"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// line is one line of a dump: a command to run, or a document and its collection.
type line struct {
	Command  bson.D `bson:"command,omitempty"`
	In       string `bson:"in,omitempty"`
	Document bson.D `bson:"document,omitempty"`
}

// Dump writes a database's collections, indexes and documents as lines of canonical Extended
// JSON. Equal databases give equal text. Nothing may write to the database meanwhile.
func Dump(ctx context.Context, url string, w io.Writer) error {
	return withDatabase(ctx, url, func(db *mongo.Database) error {
		collections, err := db.ListCollectionSpecifications(ctx, bson.D{})
		if err != nil {
			return err
		}
		slices.SortFunc(collections, func(a, b mongo.CollectionSpecification) int { return strings.Compare(a.Name, b.Name) })
		for _, collection := range collections {
			lines, err := linesOf(ctx, db.Collection(collection.Name), collection.Options)
			if err != nil {
				return fmt.Errorf("dumping %s: %w", collection.Name, err)
			}
			for _, l := range lines {
				text, err := bson.MarshalExtJSON(l, true, false)
				if err != nil {
					return err
				}
				if _, err := w.Write(append(text, '\n')); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func linesOf(ctx context.Context, collection *mongo.Collection, settings bson.Raw) ([]line, error) {
	var create bson.D
	if err := bson.Unmarshal(settings, &create); err != nil {
		return nil, err
	}
	all := func(cursor *mongo.Cursor, err error) (documents []bson.D, _ error) {
		if err == nil {
			err = cursor.All(ctx, &documents)
		}
		return documents, err
	}
	indexes, err := all(collection.Indexes().List(ctx))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(indexes, func(a, b bson.D) int { return strings.Compare(a.String(), b.String()) })
	lines := []line{
		{Command: slices.Insert(create, 0, bson.E{Key: "create", Value: collection.Name()})},
		{Command: bson.D{{Key: "createIndexes", Value: collection.Name()}, {Key: "indexes", Value: indexes}}},
	}
	documents, err := all(collection.Find(ctx, bson.D{}, options.Find().SetSort(bson.M{"_id": 1})))
	for _, document := range documents {
		lines = append(lines, line{In: collection.Name(), Document: document})
	}
	return lines, err
}

// Load fills an empty database with what Dump wrote.
func Load(ctx context.Context, url string, r io.Reader) error {
	return withDatabase(ctx, url, func(db *mongo.Database) error {
		documents := make(map[string][]bson.D)
		for decoder := json.NewDecoder(r); decoder.More(); {
			var text json.RawMessage
			var l line
			if err := decoder.Decode(&text); err != nil {
				return err
			}
			if err := bson.UnmarshalExtJSON(text, true, &l); err != nil {
				return err
			}
			if l.Command == nil {
				documents[l.In] = append(documents[l.In], l.Document)
			} else if err := db.RunCommand(ctx, l.Command).Err(); err != nil {
				return err
			}
		}
		for name, all := range documents {
			if _, err := db.Collection(name).InsertMany(ctx, all); err != nil {
				return err
			}
		}
		return nil
	})
}

func withDatabase(ctx context.Context, url string, use func(*mongo.Database) error) error {
	return withClient(ctx, url, func(client *mongo.Client) error {
		location, err := neturl.Parse(url)
		if err != nil {
			return err
		}
		return use(client.Database(strings.TrimPrefix(location.Path, "/")))
	})
}
