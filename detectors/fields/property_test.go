package fields_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"weir/detectors/fields"
	"weir/reassembly/subject"
)

type memo map[uint64]bool

func (m memo) Has(key uint64) bool { return m[key] }
func (memo) Expect(uint64)         {}
func (m memo) Add(key uint64)      { m[key] = true }

var pieces = []string{
	"a=", "&", "&b=", "?", "/x?q=", ";", " ", "+", "%25", "%22", "%7B", "%26", "%2525252525252525", "%c0", "%u00", "&#x2", "&amp;", `\`,
	`\u00`, `\x5c`, `"`, `{"k":`, `["`, "}", "]", ",", "<?xml ", "<a b='", "<![CDATA[", ">", "'", "!", "%21", "\x00", "\x01\x02\x03\x04",
	b64(`{"k":"what! is this"}`), b64(b64("deeper! and deeper")), "2121212121212121",
	"/*", "*/", "#", "\n", "{'k':", "<!--", "-->", "{\x00", "a b=", strings.Repeat("word ", 60), strings.Repeat("字", 12),
	"/*" + strings.Repeat("x", 70) + "*/",
}

func anywhere(value string) *subject.Request {
	r := request("/"+value, value, "Cookie: "+value, "Referer: "+value, "X: "+value, "Content-Type: application/x-www-form-urlencoded")
	r.Parts = []subject.Part{{Name: []byte(value), Filename: []byte(value), Value: []byte(value)}}
	return r
}

// checkMemo holds a warm extractor to a fresh one's result, where a value with "!" is guilty.
func checkMemo(t *testing.T, warm *fields.Extractor, known memo, value string) {
	t.Helper()
	run := func(e *fields.Extractor) (guilty map[string]int, limit string) {
		guilty = map[string]int{}
		r := anywhere(value)
		limit = e.Request(r, func(f *fields.Field) bool {
			if len(f.Value) == 0 || len(f.Value) > fields.MaxValue || fields.IsPlain(f.Value) {
				t.Fatalf("%q gave the value %q", value, f.Value)
			}
			if bytes.Contains(f.Value, []byte("!")) {
				guilty[f.Name()+"="+string(f.Value)]++
			} else if e == warm {
				known.Add(f.Key)
			}
			return false
		})
		if string(r.Body) != value {
			t.Fatalf("%q was changed to %q", value, r.Body)
		}
		return guilty, limit
	}
	want, wantLimit := run(fields.New(nil, true))
	for range 3 {
		if got, limit := run(warm); !maps.Equal(got, want) || limit != wantLimit {
			t.Fatalf("%q: with a memo %v and %q, without %v and %q", value, got, limit, want, wantLimit)
		}
	}
}

func TestMemoNeverChangesTheResult(t *testing.T) {
	random, known := rand.New(rand.NewPCG(1, 2)), memo{}
	warm := fields.New(known, true)
	for range 2000 {
		var value strings.Builder
		for range random.IntN(10) {
			value.WriteString(pieces[random.IntN(len(pieces))])
		}
		checkMemo(t, warm, known, value.String())
	}
}

func FuzzRequest(f *testing.F) {
	for _, piece := range pieces {
		f.Add(piece)
	}
	f.Fuzz(func(t *testing.T, value string) {
		known := memo{}
		checkMemo(t, fields.New(known, true), known, value)
	})
}

var typical = request("/shop/list?q=red+shoes&next=https%3A%2F%2Fa.example%2Fx%3Fy%3D1.5&token="+b64("user: some one"),
	`{"page":1,"filter":{"q":"it's \"new\"","tags":["a.b","`+strings.Repeat("long text, ", 50)+`"]}}`,
	"User-Agent: Mozilla/5.0 (X11; Linux x86_64)", "Cookie: a=1.2; b=x%20y", "Referer: https://a.example/?s=1,2")

func TestRepeatsAreNotVisited(t *testing.T) {
	e, visits := fields.New(memo{}, true), 0
	count := func(*fields.Field) bool { visits++; return true }
	e.Request(typical, count)
	first := visits
	if e.Request(typical, count); first == 0 || visits != first {
		t.Errorf("%d visits, then %d more", first, visits-first)
	}
}

func TestNoAllocations(t *testing.T) {
	e := fields.New(nil, true)
	if n := testing.AllocsPerRun(10, func() { e.Request(typical, func(*fields.Field) bool { return false }) }); n > 0 {
		t.Errorf("%v allocations a request", n)
	}
}

func allocated(work func()) (total, kept int64) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	work()
	runtime.GC()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc), int64(after.HeapAlloc) - int64(before.HeapAlloc)
}

func TestHugeRequestCostsLittleMemory(t *testing.T) {
	const size = 512 << 10
	e := fields.New(nil, true)
	// One long name is over many values, and must not be copied for each.
	r := request("/", `{"`+strings.Repeat("k", size)+`%2521":[`+strings.Repeat(`"a b",`, 200)+`]}`)
	total, kept := allocated(func() { e.Request(r, func(f *fields.Field) bool { return f.Name() == "" }) })
	if total > 40*size || kept > size {
		t.Errorf("%d bytes were allocated, and %d kept", total, kept)
	}
	runtime.KeepAlive(e)
	runtime.KeepAlive(r)
}

func TestNestingDoesNotMultiplyAValueWithComments(t *testing.T) {
	var text strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&text, "(%d), ", i)
	}
	value := "/*" + strings.Repeat("x ", 40) + "*/" + text.String()
	for start, want := range map[string]string{
		"/x?a=%2527":                "",
		strings.Repeat("/x?a=", 14): fields.LimitDepth, "%" + strings.Repeat("25", 14): fields.LimitDepth,
	} {
		visited := 0
		limit := fields.New(nil, true).Request(request("/", "q="+start+value), func(f *fields.Field) bool { visited += len(f.Value); return false })
		if visited > 10*len(value) || limit != want {
			t.Errorf("after %q: visited %d times the value, with the limit %q", start, visited/len(value), limit)
		}
	}
}

// BenchmarkHostile shows that the time a byte takes does not grow with the size.
func BenchmarkHostile(b *testing.B) {
	for _, unit := range []string{"%25", "&#0", "&#", "&a=", "a=", "/?a=", `{"a":`, `\`, `"\"`, "<a '", "<?xml", "QUFB/", "QUFB\n", "/*", "#", "{//", "%2525/*" + strings.Repeat("x ", 40) + "*/", "<!--", `\u{0`, "&" + strings.Repeat("a", 199)} {
		for name, size := range map[string]int{"16KB": 16 << 10, "1MB": 1 << 20} {
			b.Run(unit[:min(len(unit), 5)]+"/"+name, func(b *testing.B) {
				value, e := []byte(strings.Repeat(unit, size/len(unit))), fields.New(nil, true)
				b.SetBytes(int64(len(value)))
				for b.Loop() {
					e.Text(value, func(*fields.Field) bool { return false })
				}
			})
		}
	}
}

// BenchmarkBody takes apart bodies in which every value is new, at two sizes.
func BenchmarkBody(b *testing.B) {
	for name, item := range map[string]string{
		"form": "p%[1]d=%[1]d.5+kg&", "json": `{"id":%[1]d,"name":"item %[1]d"},`, "deep": `{"k %d":[`,
		"xml": `<item n="%[1]d">no. %[1]d</item>`, "prose": "It is parcel %d that came on Monday, and the shoes fit well (mostly). ",
	} {
		for _, size := range []int{80 << 10, 8 << 20} {
			b.Run(fmt.Sprint(name, "/", size>>10, "KB"), func(b *testing.B) {
				r, e := request("/", ""), fields.New(nil, true)
				for len(r.Body) < size {
					r.Body = fmt.Appendf(r.Body, item, len(r.Body))
				}
				b.SetBytes(int64(len(r.Body)))
				for b.Loop() {
					e.Request(r, func(*fields.Field) bool { return false })
				}
			})
		}
	}
}
