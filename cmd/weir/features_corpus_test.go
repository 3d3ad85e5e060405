//go:build corpus

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"weir/detectors/fields"
	"weir/detectors/payload"
	"weir/detectors/plugin"
	"weir/reassembly/http1"
	"weir/reassembly/subject"
)

// browsing returns requests recorded from real browsing, all benign.
func browsing(tb testing.TB) (requests [][]byte) {
	tb.Helper()
	file, err := os.Open(filepath.Join(os.Getenv("WEIR_SHARED"), "data/web/eval-only/browsing-benign.requests.jsonl.zst"))
	if err != nil {
		tb.Fatalf("WEIR_SHARED must name the folder with the public data: %v", err)
	}
	defer file.Close()
	text, err := zstd.NewReader(file)
	if err != nil {
		tb.Fatal(err)
	}
	defer text.Close()
	for rows := json.NewDecoder(text); ; {
		var row struct {
			Raw []byte `json:"raw_b64"`
		}
		if err := rows.Decode(&row); errors.Is(err, io.EOF) {
			return requests
		} else if err != nil {
			tb.Fatal(err)
		}
		requests = append(requests, row.Raw)
	}
}

// distinctValues is what the detector is asked about the requests, its cache being perfect.
func distinctValues(requests [][]byte) *plugin.Batch {
	batch, seen, extractor := &plugin.Batch{}, map[uint64]bool{}, fields.New(nil, true)
	for _, raw := range requests {
		extractor.Request(http1.ParseStored(raw), func(f *fields.Field) bool {
			if !seen[f.Key] {
				seen[f.Key] = true
				batch.Values, batch.Places = append(batch.Values, bytes.Clone(f.Value)), append(batch.Places, f.Place)
			}
			return false
		})
	}
	return batch
}

func TestForestKeepsItsBudgetOnRealBrowsing(t *testing.T) {
	b, score, err := payload.Scoring("")
	if err != nil {
		t.Fatal(err)
	}
	requests, alerts, extractor := browsing(t), 0, fields.New(nil, true)
	for _, raw := range requests {
		worst := 0.0
		limit := extractor.Request(http1.ParseStored(raw), func(f *fields.Field) bool {
			worst = max(worst, score(f.Value, f.Place))
			return false
		})
		if limit != "" {
			t.Errorf("%s on %.80q", limit, raw)
		}
		if worst >= b.Threshold {
			alerts++
		}
	}
	if len(requests) < 4000 || alerts*2000 > len(requests) {
		t.Errorf("%d of %d benign requests alert", alerts, len(requests))
	}
}

func BenchmarkForest(b *testing.B) {
	batch := distinctValues(browsing(b))
	for b.Loop() {
		b.StopTimer()
		detector, err := payload.New("") // which remembers nothing yet
		if err != nil {
			b.Fatal(err)
		}
		b.StartTimer()
		if _, err := detector.Judge(b.Context(), batch); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(batch.Values)), "ns/value")
	b.ReportMetric(float64(len(bytes.Join(batch.Values, nil)))/float64(len(batch.Values)), "bytes/value")
}

type directMemo [1 << 18]uint64

func (m *directMemo) Has(key uint64) bool { return m[key%uint64(len(m))] == key }
func (*directMemo) Expect(uint64)         {}
func (m *directMemo) Add(key uint64)      { m[key%uint64(len(m))] = key }

// BenchmarkFields extracts from requests in which a third of the short parameter values are new.
func BenchmarkFields(b *testing.B) {
	pool, random, known := browsing(b), rand.New(rand.NewPCG(1, 2)), &directMemo{}
	parameter, extractor := regexp.MustCompile(`=[0-9A-Za-z]{3,12}`), fields.New(known, true)
	learn := func(f *fields.Field) bool { known.Add(f.Key); return false }
	var requests []*subject.Request
	var changing [][][]byte
	for _, raw := range pool {
		r := http1.ParseStored(raw)
		matches := append(parameter.FindAll(r.Target, -1), parameter.FindAll(r.Body, -1)...)
		for _, header := range r.Headers {
			matches = append(matches, parameter.FindAll(header.Value, -1)...)
		}
		requests, changing = append(requests, r), append(changing, matches)
		for range 3 {
			extractor.Request(r, learn)
		}
	}
	var spent time.Duration
	var saved []byte
	for b.Loop() {
		n := random.IntN(len(requests))
		saved = saved[:0]
		for _, match := range changing[n] {
			saved = append(saved, match...)
			if random.IntN(3) == 0 {
				for i, c := range match[1:] {
					if match[1+i] = 'a' + byte(random.IntN(6)); c <= '9' {
						match[1+i] = '0' + byte(random.IntN(10))
					}
				}
			}
		}
		start := time.Now()
		extractor.Request(requests[n], learn)
		spent += time.Since(start)
		rest := saved
		for _, match := range changing[n] {
			rest = rest[copy(match, rest):]
		}
	}
	b.ReportMetric(float64(spent.Nanoseconds())/float64(b.N), "ns/op")
}
