package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/extenddb-go/extenddb/host/internal/itemfile"
	"github.com/extenddb-go/extenddb/host/internal/value"
)

// batchSize is the most writes in a BatchWriteItem.
const batchSize = 25

var errNoTable = errors.New("there is no table")

// table is a table at an endpoint.
type table struct {
	*Endpoint
	name        string
	description *types.TableDescription
	// keys are the attributes that it defines. Those of the primary key come first, in their order.
	keys []itemfile.Key
}

// open describes a table, once it can be used.
func (e *Endpoint) open(ctx context.Context, name string) (*table, error) {
	t := &table{Endpoint: e, name: name}
	err := until(ctx, func() (bool, error) {
		out, err := e.db.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &name}, impatient)
		if refusedAs(err, "ResourceNotFoundException") {
			return false, fmt.Errorf("%w %s", errNoTable, name)
		} else if err != nil {
			return false, err
		}
		t.description = out.Table
		return out.Table.TableStatus != types.TableStatusCreating && out.Table.TableStatus != types.TableStatusDeleting, nil
	})
	if err != nil {
		return nil, e.failed(err)
	}
	kinds := map[string]value.Kind{}
	for _, definition := range t.description.AttributeDefinitions {
		kinds[*definition.AttributeName] = value.KindNamed(string(definition.AttributeType))
	}
	for _, element := range t.description.KeySchema {
		t.keys = append(t.keys, itemfile.Key{Name: *element.AttributeName, Kind: kinds[*element.AttributeName], Primary: true})
		delete(kinds, *element.AttributeName)
	}
	for _, definition := range t.description.AttributeDefinitions {
		if kind, indexed := kinds[*definition.AttributeName]; indexed {
			t.keys = append(t.keys, itemfile.Key{Name: *definition.AttributeName, Kind: kind})
		}
	}
	return t, nil
}

func (e *Endpoint) create(ctx context.Context, in *dynamodb.CreateTableInput) (*table, error) {
	if _, err := e.db.CreateTable(ctx, in); err != nil {
		return nil, e.failed(err)
	}
	// AWS may not describe a table in its first moments.
	var t *table
	tries := 0
	err := until(ctx, func() (_ bool, err error) {
		t, err = e.open(ctx, *in.TableName)
		if tries++; errors.Is(err, errNoTable) && tries < maxAttempts {
			return false, nil
		}
		return true, err
	})
	return t, err
}

func (t *table) primaryKey() []itemfile.Key { return t.keys[:len(t.description.KeySchema)] }

// identity tells a table from another of its name.
func (t *table) identity() string {
	return fmt.Sprint(aws.ToString(t.description.TableId), "@", aws.ToTime(t.description.CreationDateTime).Unix())
}

func (t *table) keyOf(item value.Item) (key value.Item) {
	for _, k := range t.primaryKey() {
		key = key.With(k.Name, item.Get(k.Name))
	}
	return key
}

// keyID is a primary key that a map can hold.
type keyID [2]value.Value

func (t *table) idOf(item value.Item) (id keyID) {
	for i, k := range t.primaryKey() {
		id[i] = item.Get(k.Name)
	}
	return id
}

// scanPage reads strongly from after a key, in one segment. The last page has no next key.
func (t *table) scanPage(ctx context.Context, segment, segments int, after value.Item) (items []value.Item, next value.Item, err error) {
	out, err := t.db.Scan(ctx, &dynamodb.ScanInput{
		TableName: &t.name, ConsistentRead: aws.Bool(true), ExclusiveStartKey: toSDK(after),
		Segment: aws.Int32(int32(segment)), TotalSegments: aws.Int32(int32(segments)),
	})
	if err != nil {
		return nil, nil, t.failed(err)
	}
	if items, err = convertAll(out.Items, fromSDK); err == nil && len(out.LastEvaluatedKey) > 0 {
		next, err = fromSDK(out.LastEvaluatedKey)
	}
	return items, next, t.failed(err)
}

// scan visits every page of the table, from several goroutines.
func (t *table) scan(ctx context.Context, visit func(ctx context.Context, items []value.Item) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for segment := range workers {
		group.Go(func() error {
			for after := value.Item(nil); ; {
				items, next, err := t.scanPage(ctx, segment, workers, after)
				if err != nil {
					return err
				}
				if err := visit(ctx, items); err != nil || next == nil {
					return err
				}
				after = next
			}
		})
	}
	return group.Wait()
}

// get reads strongly the items that have the keys of the given ones, which are distinct and at most batchSize.
func (t *table) get(ctx context.Context, like []value.Item) (map[keyID]value.Item, error) {
	wanted := types.KeysAndAttributes{ConsistentRead: aws.Bool(true)}
	for _, item := range like {
		wanted.Keys = append(wanted.Keys, toSDK(t.keyOf(item)))
	}
	found := map[keyID]value.Item{}
	err := until(ctx, func() (bool, error) {
		out, err := t.db.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{RequestItems: map[string]types.KeysAndAttributes{t.name: wanted}})
		if err != nil {
			return false, err
		}
		items, err := convertAll(out.Responses[t.name], fromSDK)
		for _, item := range items {
			found[t.idOf(item)] = item
		}
		wanted.Keys = out.UnprocessedKeys[t.name].Keys
		return len(wanted.Keys) == 0, err
	})
	return found, t.failed(err)
}

// write puts items and deletes keys, all of which are distinct.
func (t *table) write(ctx context.Context, puts, deletes []value.Item) error {
	var requests []types.WriteRequest
	for _, item := range puts {
		requests = append(requests, types.WriteRequest{PutRequest: &types.PutRequest{Item: toSDK(item)}})
	}
	for _, key := range deletes {
		requests = append(requests, types.WriteRequest{DeleteRequest: &types.DeleteRequest{Key: toSDK(key)}})
	}
	for batch := range slices.Chunk(requests, batchSize) {
		err := until(ctx, func() (bool, error) {
			out, err := t.db.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{t.name: batch}})
			if err != nil {
				return false, err
			}
			batch = out.UnprocessedItems[t.name]
			return len(batch) == 0, nil
		})
		if err != nil {
			return t.failed(err)
		}
	}
	return nil
}
