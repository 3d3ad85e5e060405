package tokenizer_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"weir/detectors/codebert/tokenizer"
)

// testdata holds what Hugging Face's tokenizer for roberta-base gives on values written for this
// test, and those of its merges that spell a part of one of them.
var reference = flag.String("reference", "testdata", "folder written by the training package's tokens command")

func load(t testing.TB, folder string, edit *strings.Replacer) *tokenizer.Tokenizer {
	t.Helper()
	vocabulary, err := os.ReadFile(filepath.Join(folder, "vocabulary.json"))
	if err != nil {
		t.Fatal(err)
	}
	bpe, err := tokenizer.Parse([]byte(edit.Replace(string(vocabulary))))
	if err != nil {
		t.Fatal(err)
	}
	return bpe
}

var unchanged = strings.NewReplacer()

func TestEqualsReference(t *testing.T) {
	bpe := load(t, *reference, unchanged)
	lines, err := os.ReadFile(filepath.Join(*reference, "tokens.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	count := 0
	for line := range bytes.Lines(lines) {
		var want struct {
			Text   string
			Tokens []int64
		}
		if err := json.Unmarshal(line, &want); err != nil {
			t.Fatal(err)
		}
		got := slices.Concat([]int64{bpe.Start}, bpe.Encode([]byte(want.Text)), []int64{bpe.End})
		if !slices.Equal(got, want.Tokens) {
			t.Errorf("%+q: got %v, want %v", want.Text, got, want.Tokens)
		}
		count++
	}
	if count == 0 {
		t.Fatal("no values to compare")
	}
	t.Logf("compared %d values", count)
}

func TestEachInvalidByteIsOneReplacementCharacter(t *testing.T) {
	bpe := load(t, "testdata", unchanged)
	got, want := bpe.Encode([]byte("\xe2\x82 broken \xff")), bpe.Encode([]byte("\ufffd\ufffd broken \ufffd"))
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFoldsOnlyASCIIAndLeavesItsInputAlone(t *testing.T) {
	folding := load(t, "testdata", strings.NewReplacer(`"fold_case":false`, `"fold_case":true`))
	text := []byte("IT'S Привет")
	got, want := folding.Encode(text), load(t, "testdata", unchanged).Encode([]byte("it's Привет"))
	if !slices.Equal(got, want) || string(text) != "IT'S Привет" {
		t.Errorf("got %v and text %q, want %v", got, text, want)
	}
}

func TestRefusesBrokenVocabulary(t *testing.T) {
	for _, vocabulary := range []string{"", "[]", `{"bytes": [1, 2, 3]}`} {
		if _, err := tokenizer.Parse([]byte(vocabulary)); err == nil {
			t.Errorf("%q was accepted", vocabulary)
		}
	}
}

// FuzzEncode checks that the tokens spell the text.
func FuzzEncode(f *testing.F) {
	var vocabulary struct {
		Bytes  []int64
		Merges [][3]int64
	}
	file, err := os.ReadFile("testdata/vocabulary.json")
	if err := errors.Join(err, json.Unmarshal(file, &vocabulary)); err != nil {
		f.Fatal(err)
	}
	spellings := map[int64]string{}
	for c, token := range vocabulary.Bytes {
		spellings[token] = string([]byte{byte(c)})
	}
	for _, merge := range vocabulary.Merges {
		spellings[merge[2]] = spellings[merge[0]] + spellings[merge[1]]
	}
	for _, seed := range []string{"it's  1' OR '1'='1", "<s>\t\n ======== Привет\xe2\x82", "../../etc/passwd "} {
		f.Add(seed)
	}
	bpe := load(f, "testdata", unchanged)
	f.Fuzz(func(t *testing.T, text string) {
		var spelt strings.Builder
		for _, token := range bpe.Encode([]byte(text)) {
			spelt.WriteString(spellings[token])
		}
		if spelt.String() != string([]rune(text)) {
			t.Errorf("%q became %q", text, spelt.String())
		}
	})
}

// BenchmarkOneLongPiece shows that the time for each byte hardly grows with a piece's length.
func BenchmarkOneLongPiece(b *testing.B) {
	bpe := load(b, "testdata", unchanged)
	for name, size := range map[string]int{"256B": 256, "64KiB": 64 << 10} {
		text := bytes.Repeat([]byte("="), size)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(size))
			for b.Loop() {
				bpe.Encode(text)
			}
		})
	}
}
