package carve

import (
	"bytes"
	"io"
	"os"
	"testing"

	"weir/reassembly/subject"
)

type folder string

func (f folder) Create() (*os.File, error) { return os.CreateTemp(string(f), "") }
func (folder) Room() error                 { return nil }

// boundedLoan takes as much as its capacity, and wipes it on return.
type boundedLoan struct{ data []byte }

func (l *boundedLoan) Bytes() []byte { return l.data }

func (l *boundedLoan) Append(data []byte) bool {
	fits := len(l.data)+len(data) <= cap(l.data)
	if fits {
		l.data = append(l.data, data...)
	}
	return fits
}

func (l *boundedLoan) Return() {
	clear(l.data)
	l.data = nil
}

func TestContentAndItsCostAreTheSameWhateverRoomALoanHas(t *testing.T) {
	piece := bytes.Repeat([]byte("content"), 40_000)
	want := bytes.Repeat(piece, 8)
	for _, room := range []int{0, 2 * len(piece), 6 * len(piece), len(want)} {
		loan := &boundedLoan{make([]byte, 0, room)}
		w := New(Options{Disk: folder(t.TempDir()), Keep: func(string) bool { return true }, Lend: func(*subject.File) subject.Loan { return loan }}).Open()
		for range 8 {
			_, _ = w.Write(piece)
		}
		if w.Held() != writerOverhead+spooledInMemory {
			t.Errorf("with room for %d: it holds %d", room, w.Held())
		}
		for _, writer := range []*Writer{w.Fork(), w} {
			file, err := writer.Close("", "")
			if got, _ := io.ReadAll(file.Reader()); err != nil || !bytes.Equal(got, want) || (file.Loan != nil) != (writer == w && room == len(want)) {
				t.Errorf("with room for %d: got %d bytes, lent %t: %v", room, len(got), file.Loan != nil, err)
			}
			file.Release()
		}
		if loan.data != nil {
			t.Errorf("with room for %d: the loan was not returned", room)
		}
	}
}
