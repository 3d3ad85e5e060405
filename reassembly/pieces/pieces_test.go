package pieces

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"testing"

	"weir/reassembly/oddity"
)

// marked shows each gap as a bar.
type marked struct{ bytes.Buffer }

func (m *marked) Gap() { m.WriteByte('|') }

type disk struct {
	folder string
	full   error
}

func (d disk) Create() (*os.File, error) { return os.CreateTemp(d.folder, "") }
func (d disk) Room() error               { return d.full }

func TestHeldPiecesEndAsTheyWouldInAFile(t *testing.T) {
	random, folder := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	for round := range 300 {
		size := 1 + random.IntN(200)
		if round%100 == 0 {
			size = 3 << 20
		}
		var out marked
		j, want := Joiner{Out: &out, Disk: disk{folder: folder}, Hold: true}, make([]byte, size)
		write := func(at, n int) {
			data := make([]byte, n)
			_, _ = rand.NewChaCha8([32]byte{byte(at), byte(n), byte(round)}).Read(data)
			copy(want[at:], data)
			j.Add(int64(at), data)
			j.Advance()
		}
		for _, third := range random.Perm(3) {
			write(third*size/3, (third+1)*size/3-third*size/3)
			at := random.IntN(size)
			write(at, random.IntN(size-at+1))
		}
		if why, err := j.Finish(int64(size)); why != "" || err != nil || !bytes.Equal(out.Bytes(), want) || j.Held() != 0 {
			t.Fatalf("round %d: incomplete %q, error %v, %d of %d bytes, %d held", round, why, err, out.Len(), size, j.Held())
		}
	}
}

func TestOrderHolesAndOverlaps(t *testing.T) {
	type piece struct {
		at   int64
		text string
	}
	for name, c := range map[string]struct {
		pieces         []piece
		size, patience int64
		want           string
		late           int
		why            oddity.Name
	}{
		"backwards":       {pieces: []piece{{4, "ef"}, {2, "cd"}, {0, "ab"}}, size: 6, want: "abcdef"},
		"too late":        {pieces: []piece{{0, "abc"}, {1, "XXd"}}, size: 4, want: "abcd", late: 2},
		"later wins":      {pieces: []piece{{2, "XXe"}, {0, "abcd"}}, size: -1, want: "abcde"},
		"hole":            {pieces: []piece{{0, "ab"}, {4, "ef"}}, size: 6, want: "ab|ef"},
		"no start":        {pieces: []piece{{4, "ef"}}, size: 6, want: "ef", why: oddity.FileRange},
		"no end":          {pieces: []piece{{0, "ab"}}, size: 6, want: "ab", why: oddity.FileCutShort},
		"out of patience": {pieces: []piece{{0, "a"}, {2, "cde"}, {1, "b"}}, size: 5, patience: 2, want: "a|cde", late: 1},
	} {
		var out marked
		j, late := Joiner{Out: &out, Patience: c.patience}, 0
		for _, p := range c.pieces {
			late += j.Add(p.at, []byte(p.text))
			j.Advance()
		}
		if why, _ := j.Finish(c.size); out.String() != c.want || why != c.why || late != c.late {
			t.Errorf("%s: got %q, incomplete %q, %d late", name, out.String(), why, late)
		}
	}
}

func TestScatteredPiecesAreBounded(t *testing.T) {
	j := Joiner{Out: new(marked)}
	for i := range int64(2 * MaxRuns) {
		j.Add(1+2*i, []byte("x"))
		j.Advance()
	}
	if j.Held() > MaxRuns*(runOverhead+8) {
		t.Errorf("%d bytes are held", j.Held())
	}
	if j.Discard(); j.Held() != 0 {
		t.Errorf("%d bytes are held after Discard", j.Held())
	}
}

func TestAFullDiskIsAGap(t *testing.T) {
	var out marked
	full := errors.New("full")
	j := Joiner{Out: &out, Disk: disk{full: full}}
	j.Add(1, make([]byte, 2<<20))
	j.Add(0, []byte("a"))
	if _, err := j.Finish(-1); !errors.Is(err, full) || out.String() != "a|" {
		t.Errorf("got %d bytes and error %v", out.Len(), err)
	}
}

// Each three bytes of the script give a piece's offset and length, and whether it is held back.
func FuzzJoiner(f *testing.F) {
	f.Add([]byte{4, 2, 0, 2, 3, 1, 0, 2, 0, 9, 1, 0}, uint8(0))
	f.Add([]byte{0, 1, 0, 2, 9, 0, 1, 1, 0}, uint8(2))
	f.Fuzz(func(t *testing.T, script []byte, patience uint8) {
		// A byte's value is its offset, so the output shows where each came from.
		var file [128]byte
		var sent [len(file)]bool
		for i := range file {
			file[i] = 0x80 | byte(i)
		}
		var out marked
		j := Joiner{Out: &out, Patience: int64(patience)}
		for ; len(script) >= 3; script = script[3:] {
			at, size := int(script[0]%64), int(script[1]%64)
			j.Hold = script[2]&1 != 0
			for i := at + j.Add(int64(at), file[at:at+size]); i < at+size; i++ {
				sent[i] = true
			}
			j.Advance()
		}
		var want []byte
		for i, c := range file {
			if sent[i] && len(want) > 0 && !sent[i-1] {
				want = append(want, '|')
			}
			if sent[i] {
				want = append(want, c)
			}
		}
		if _, err := j.Finish(-1); err != nil || !bytes.Equal(out.Bytes(), want) || j.Held() != 0 || j.Waiting() != 0 {
			t.Fatalf("got %x, want %x; %d held, %d waiting, error %v", out.Bytes(), want, j.Held(), j.Waiting(), err)
		}
	})
}
