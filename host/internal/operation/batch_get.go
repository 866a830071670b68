package operation

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/extenddb-go/extenddb/host/internal/apierr"
	"github.com/extenddb-go/extenddb/host/internal/catalog"
	"github.com/extenddb-go/extenddb/host/internal/expr"
	"github.com/extenddb-go/extenddb/host/internal/table"
	"github.com/extenddb-go/extenddb/host/internal/value"
	"github.com/extenddb-go/extenddb/sdk"
)

const (
	maxBatchGetKeys = 100
	// DynamoDB's 16 MB are decimal here: of a hundred items of 300 KB it returns 52.
	maxBatchGetBytes = 16_000_000
)

var errDuplicateKeys = apierr.Validationf("Provided list of item keys contains duplicates")

// keySet finds a key that a request names twice.
type keySet map[sdk.KeyID]struct{}

func (s keySet) add(key sdk.Key) (isNew bool) {
	before := len(s)
	s[key.ID()] = struct{}{}
	return len(s) > before
}

type batchGetInput struct {
	RequestItems map[string]keysInput
	capacityInput
}

type keysInput struct {
	Keys           []value.ItemInput
	ConsistentRead bool
	projectionInput
}

type unprocessedKeys struct {
	Keys                     []value.Item
	ConsistentRead           bool              `json:",omitzero"`
	AttributesToGet          []string          `json:",omitzero"`
	ProjectionExpression     *string           `json:",omitzero"`
	ExpressionAttributeNames map[string]string `json:",omitzero"`
}

type batchGetOutput struct {
	Responses        map[string][]jsontext.Value
	UnprocessedKeys  map[string]*unprocessedKeys
	ConsumedCapacity []*consumedCapacity `json:",omitzero"`
}

// tableGet is one table's part of a batch.
type tableGet struct {
	name string
	keysInput
	projection *expr.Projection
	rowKeys    []sdk.Key
	items      []table.Stored
}

func missingRequestItems(operation string) error {
	return apierr.Validationf("The requestItems parameter is required for %s", operation)
}

func (in *batchGetInput) compile() ([]*tableGet, error) {
	var c constraints
	in.constrain(&c)
	c.required("requestItems", in.RequestItems != nil)
	var gets []*tableGet
	total := 0
	for _, name := range slices.Sorted(maps.Keys(in.RequestItems)) {
		get := &tableGet{name: name, keysInput: in.RequestItems[name]}
		c.tableName("requestItems", &name)
		path := "RequestItems." + name + ".member."
		if c.required(path+"Keys", get.Keys != nil) {
			c.length(path+"Keys", len(get.Keys), 1, maxBatchGetKeys, func() string { return "" })
		}
		get.constrain(&c, path)
		gets, total = append(gets, get), total+len(get.Keys)
	}
	switch err := c.err(); {
	case err != nil:
		return nil, err
	case len(gets) == 0:
		return nil, missingRequestItems("BatchGetItem")
	case total > maxBatchGetKeys:
		return nil, apierr.Validationf("Too many items requested for the BatchGetItem call")
	}
	for _, get := range gets {
		var err error
		get.projection, err = get.compile()
		for _, key := range get.Keys {
			err = cmp.Or(err, key.Err)
		}
		if err != nil {
			return nil, err
		}
	}
	return gets, nil
}

func (s *Service) batchGetItem(ctx context.Context, call *Call, in *batchGetInput) (*batchGetOutput, error) {
	gets, err := in.compile()
	if err != nil {
		return nil, err
	}
	err = s.Catalog.With(ctx, call.Account, func(lookup *catalog.Lookup) (err error) {
		seen := keySet{}
		for _, get := range gets {
			if err := get.findRows(ctx, call, lookup, seen); err != nil {
				return err
			}
		}
		for _, get := range gets {
			if get.items, err = s.Engine.Get(ctx, get.rowKeys, consistencyOf(get.ConsistentRead)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return batchGetResponse(gets, in.meter(totalOnly))
}

func (get *tableGet) findRows(ctx context.Context, call *Call, lookup *catalog.Lookup, seen keySet) error {
	t, err := call.table(ctx, lookup, get.name)
	if err != nil {
		return err
	}
	get.rowKeys = make([]sdk.Key, len(get.Keys))
	for i, key := range get.Keys {
		if err := t.CheckKey(key.Item); err != nil {
			return err
		}
		if get.rowKeys[i] = t.RowKey(key.Item); !seen.add(get.rowKeys[i]) {
			return errDuplicateKeys
		}
	}
	return nil
}

func batchGetResponse(gets []*tableGet, meter *meter) (*batchGetOutput, error) {
	out := &batchGetOutput{Responses: map[string][]jsontext.Value{}, UnprocessedKeys: map[string]*unprocessedKeys{}}
	size := 0
	for _, get := range gets {
		var found []jsontext.Value
		left := &unprocessedKeys{
			ConsistentRead: get.ConsistentRead, AttributesToGet: get.AttributesToGet,
			ProjectionExpression: get.ProjectionExpression, ExpressionAttributeNames: get.ExpressionAttributeNames,
		}
		for i, item := range get.items {
			if size += item.Size; size > maxBatchGetBytes {
				left.Keys = append(left.Keys, get.Keys[i].Item)
				out.UnprocessedKeys[get.name] = left
				continue
			}
			meter.read(get.name, nil, item.Size, consistencyOf(get.ConsistentRead))
			if item.Exists() {
				encoded, err := appendProjected(nil, item, get.projection)
				if err != nil {
					return nil, err
				}
				found = append(found, encoded)
			}
		}
		out.Responses[get.name] = found
	}
	out.ConsumedCapacity = meter.all()
	return out, nil
}
