package itemfile

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/amazon-ion/ion-go/ion"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/extenddb-go/extenddb/host/internal/value"
)

// Writer writes items as DynamoDB exports them, one a line.
type Writer struct {
	out        *bufio.Writer
	compressor io.Closer
	format     Format
	line       []byte
}

// NewWriter starts a file of DynamoDB JSON or Ion.
func NewWriter(out io.Writer, format Format, compression Compression) (*Writer, error) {
	if format != JSON && format != Ion {
		return nil, fmt.Errorf("items are written as %s or %s, not as %s", JSON, Ion, format)
	}
	w := &Writer{format: format, compressor: io.NopCloser(nil)}
	switch compression {
	case None:
	case Gzip:
		compressor := gzip.NewWriter(out)
		out, w.compressor = compressor, compressor
	case Zstd:
		compressor, err := zstd.NewWriter(out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		if err != nil {
			return nil, err
		}
		out, w.compressor = compressor, compressor
	default:
		return nil, fmt.Errorf("unknown compression %q", compression)
	}
	w.out = bufio.NewWriterSize(out, 64<<10)
	return w, nil
}

// Write adds an item.
func (w *Writer) Write(item value.Item) (err error) {
	if w.format == JSON {
		w.line = item.AppendJSON(append(w.line[:0], `{"Item":`...))
	} else if w.line, err = AppendIon(append(w.line[:0], ionVersion+" {Item:"...), item); err != nil {
		return err
	}
	_, err = w.out.Write(append(w.line, "}\n"...))
	return err
}

// Close ends the file. It leaves the underlying writer open.
func (w *Writer) Close() error { return cmp.Or(w.out.Flush(), w.compressor.Close()) }

// AppendIon appends an item as an Ion struct.
func AppendIon(dst []byte, item value.Item) ([]byte, error) {
	buffer := bytes.NewBuffer(dst)
	out := ion.NewTextWriterOpts(buffer, ion.TextWriterQuietFinish)
	err := cmp.Or(writeIon(out, value.NewMap(item)), out.Finish())
	return buffer.Bytes(), err
}

func writeIon(out ion.Writer, v value.Value) (err error) {
	switch v.Kind() {
	case value.String:
		return out.WriteString(v.Bytes())
	case value.Number:
		decimal, err := ion.ParseDecimal(v.NumberText())
		if err != nil {
			return err
		}
		return out.WriteDecimal(decimal)
	case value.Binary:
		return out.WriteBlob([]byte(v.Bytes()))
	case value.Bool:
		return out.WriteBool(v.IsTrue())
	case value.Null:
		return out.WriteNull()
	case value.Map:
		err = out.BeginStruct()
		for name, member := range v.Members() {
			err = cmp.Or(err, out.FieldName(ion.NewSymbolTokenFromString(name)), writeIon(out, member))
		}
		return cmp.Or(err, out.EndStruct())
	}
	if v.Kind().IsSet() {
		err = out.Annotation(ion.NewSymbolTokenFromString(setAnnotation + v.Kind().String()))
	}
	err = cmp.Or(err, out.BeginList())
	for element := range v.Elements() {
		err = cmp.Or(err, writeIon(out, element))
	}
	return cmp.Or(err, out.EndList())
}
