// Package bench is a light load generator for any DynamoDB endpoint.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

const (
	maxConnections = 4096
	maxTables      = 2500
	maxItems       = 100_000_000
	maxRounds      = 100
	// Every latency of a run is kept.
	longestRun = 10 * time.Minute
)

// Plan says what to measure: every combination of its lists.
type Plan struct {
	Workloads, Schemas []string
	Connections        []int
	// Items are loaded beforehand, spread over Tables.
	Items, Tables int
	// Each figure comes from Rounds runs of Duration.
	Rounds   int
	Duration time.Duration
}

// Check names the first setting that is out of range.
func (p Plan) Check() error {
	return cmp.Or(
		allOf("workloads", p.Workloads, Workloads), allOf("schemas", p.Schemas, Schemas),
		within("connections", 1, maxConnections, p.Connections...), within("tables", 1, maxTables, p.Tables),
		within("items", p.Tables*partitionItems, maxItems, p.Items), within("rounds", 1, maxRounds, p.Rounds),
		within("duration", time.Millisecond, longestRun, p.Duration))
}

func allOf(flag string, given, known []string) error {
	if len(given) == 0 || slices.ContainsFunc(given, func(name string) bool { return !slices.Contains(known, name) }) {
		return fmt.Errorf("--%s takes one or more of %s", flag, strings.Join(known, ", "))
	}
	return nil
}

func within[T cmp.Ordered](flag string, least, most T, given ...T) error {
	if len(given) == 0 || slices.Min(given) < least || slices.Max(given) > most {
		return fmt.Errorf("--%s must be from %v to %v", flag, least, most)
	}
	return nil
}

// Run prints each row as soon as it is measured. It deletes the tables that it made, whatever happens.
func (p Plan) Run(ctx context.Context, clients []*dynamodb.Client, out io.Writer) (err error) {
	report := &report{out: out, compared: len(clients) > 1}
	defer report.end()
	data := dataSet{partitions: p.Items / partitionItems, texts: newTexts()}
	for _, schema := range p.Schemas {
		var targets []*target
		for _, client := range clients {
			t := &target{client: client, dataSet: data}
			targets = append(targets, t)
			// Not before the end: a deletion is work for the endpoint, and would be measured.
			defer func() { err = errors.Join(err, t.clear(ctx)) }()
			if err := t.create(ctx, schema, p.Tables); err != nil {
				return fmt.Errorf("%s: %w", t, err)
			}
			if err := t.load(ctx); err != nil {
				return fmt.Errorf("%s: loading the items: %w", t, err)
			}
		}
		if err := p.compare(ctx, targets, schema, report); err != nil {
			return err
		}
	}
	return nil
}

func (p Plan) compare(ctx context.Context, targets []*target, schema string, report *report) error {
	for _, workload := range p.Workloads {
		for _, connections := range p.Connections {
			// The endpoints take turns, so that a slow minute of the machine falls on all of them.
			runs := make([][]sample, len(targets))
			for range p.Rounds {
				for i, t := range targets {
					run, err := t.measure(ctx, workload, connections, p.Duration)
					if err != nil {
						return fmt.Errorf("%s: %w", t, err)
					}
					runs[i] = append(runs[i], run)
				}
			}
			for i, t := range targets {
				report.add(row{workload, schema, connections, t.String(), summarize(runs[i])}, summarize(runs[0]))
			}
		}
	}
	return nil
}
