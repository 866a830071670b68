package client

import (
	"math"

	pb "github.com/extenddb-go/extenddb/proto/extenddb/storage/v1"
	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/internal/transport"
)

func keyToProto(k sdk.Key) *pb.Key {
	return &pb.Key{Space: int64(k.Space), Partition: k.Partition, Sort: k.Sort}
}

func limitToProto(l sdk.Limit) *pb.Limit {
	return &pb.Limit{Count: clampUint32(int64(l.Count)), Bytes: clampUint32(int64(l.Bytes))}
}

func clampUint32(n int64) uint32 { return uint32(min(max(n, 0), math.MaxInt32)) }

func commitToProto(commit sdk.Commit) *pb.CommitRequest {
	return &pb.CommitRequest{
		Id: commit.ID.Bytes(),
		Epochs: transport.Convert(commit.Epochs, func(e sdk.SpaceEpoch) *pb.SpaceEpoch {
			return &pb.SpaceEpoch{Space: int64(e.Space), Epoch: e.Epoch}
		}),
		Checks: transport.Convert(commit.Checks, func(c sdk.Check) *pb.Check {
			return &pb.Check{Key: keyToProto(c.Key), Version: c.Version.Bytes()}
		}),
		Writes: transport.Convert(commit.Writes, func(w sdk.Write) *pb.Write {
			return &pb.Write{Key: keyToProto(w.Key), Value: w.Value, LogEntry: w.LogEntry}
		}),
		DerivedWrites: transport.Convert(commit.Derived, func(w sdk.DerivedWrite) *pb.DerivedWrite {
			return &pb.DerivedWrite{Key: keyToProto(w.Key), Value: w.Value, Stamp: w.Stamp}
		}),
	}
}

func findingFromProto(f *pb.Finding) sdk.Finding {
	return sdk.Finding{Problem: f.GetProblem(), Repaired: f.GetRepaired(), DataLost: f.GetDataLost()}
}

func stateFromProto(s *pb.State) sdk.State {
	return sdk.State{Version: sdk.VersionOf(s.GetVersion()), Value: s.GetValue()}
}

func pageFromProto(rows []*pb.Row, more bool) (sdk.Page, error) {
	if more && len(rows) == 0 {
		return sdk.Page{}, errMalformedReply
	}
	return sdk.Page{More: more, Rows: transport.Convert(rows, func(r *pb.Row) sdk.Row {
		return sdk.Row{
			Partition: r.GetPartition(), Sort: r.GetSort(),
			State: sdk.State{Version: sdk.VersionOf(r.GetVersion()), Value: r.GetValue()},
		}
	})}, nil
}

func positionFromProto(p *pb.LogPosition) sdk.LogPosition {
	return sdk.LogPosition{Space: sdk.SpaceID(p.GetSpace()), Shard: int(p.GetShard()), Position: p.GetPosition()}
}

func entryFromProto(e *pb.LogEntry) sdk.LogEntry {
	return sdk.LogEntry{Position: e.GetPosition(), Epoch: e.GetEpoch(), Data: e.GetData()}
}
