package ember

import (
	"bytes"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-6*max(1, math.Abs(b)) }

// patchwork returns stretches of zeros and of bytes from narrow and wide ranges.
func patchwork(random *rand.Rand, size int) []byte {
	data := make([]byte, 0, size)
	for len(data) < size {
		spread := []int{1, 3, 40, 128, 256}[random.IntN(5)]
		for range min(random.IntN(5000), size-len(data)) {
			data = append(data, byte(random.IntN(spread)))
		}
	}
	return data
}

func slowEntropy(data []byte) float64 {
	var counts histogram
	for _, c := range data {
		counts[c]++
	}
	return entropy(counts[:])
}

func slowJoint(data []byte) (joint [256]float64) {
	windows := [][]byte{data}
	if len(data) >= 2048 {
		windows = nil
		for at := 0; at+2048 <= len(data); at += 1024 {
			windows = append(windows, data[at:at+2048])
		}
	}
	for _, window := range windows {
		var counts [16]float64
		for _, c := range window {
			counts[c>>4]++
		}
		bits := 0.0
		for _, count := range counts {
			if count > 0 {
				bits -= count / 2048 * math.Log2(count/2048)
			}
		}
		for nibble, count := range counts {
			joint[16*min(int(4*bits), 15)+nibble] += count / float64(max(1, len(windows)*len(window)))
		}
	}
	return joint
}

func TestCensusAgreesWithPlainCounting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{0, 1, 1023, 1024, 1025, 2047, 2048, 2049, 3072, flushSize - 1, flushSize, flushSize + 1, 200_000} {
		for _, data := range [][]byte{patchwork(random, size), bytes.Repeat([]byte{0xff}, size), make([]byte, size)} {
			marks := []int{0, size, size &^ 1023, random.IntN(size + 1), random.IntN(size + 1)}
			slices.Sort(marks)
			var joint [256]float64
			c, want := takeCensus(data, marks, joint[:]), slowJoint(data)
			if !slices.EqualFunc(joint[:], want[:], near) {
				t.Errorf("%d bytes: joint distribution %v, want %v", size, joint, want)
			}
			if c.total[0xff] != bytes.Count(data, []byte{0xff}) || !near(entropy(c.total[:]), slowEntropy(data)) {
				t.Errorf("%d bytes: counts %v", size, c.total)
			}
			for i, start := range marks {
				for _, end := range marks[i:] {
					if got, want := c.entropyOf(start, end-start), slowEntropy(data[start:end]); !near(got, want) {
						t.Errorf("%d to %d of %d: entropy %v, want %v", start, end, size, got, want)
					}
				}
			}
		}
	}
}

// expressions gives each pattern as a regular expression.
func expressions() (all [patternCount]*regexp.Regexp) {
	const octet, group, pair = `(25[0-5]|2[0-4]\d|[01]?\d\d?)`, `[[:xdigit:]]{1,4}`, `[[:xdigit:]]{2}`
	byAbout := map[string]string{
		"an IPv4 address":                  `\b(` + octet + `\.){3}` + octet + `\b`,
		"an IPv6 address":                  `\b((` + group + `:){7}` + group + `|(` + group + `:){1,7}:|(:` + group + `){2,7})\b`,
		"a MAC address":                    `\b(` + pair + `[:-]){5}` + pair + `\b`,
		"something like a Bitcoin address": `[13][1-9A-HJ-NP-Za-km-z]{25}`,
		"a path on C:/":                    `\bC:/`,
		"a registry key":                   `\b(KHEY_|KHLM|HKCU)`,
		"a URL":                            `\b(https?|ftp)://[\w.~:?#\[\]@!$&'()*+,;=-]`,
		"an alphabet like that of base64":  `ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/`,
	}
	for i, p := range patterns() {
		text := byAbout[p.about]
		if text == "" {
			text = regexp.QuoteMeta(p.texts[0])
		}
		if p.anyCase {
			text = "(?i)" + strings.Replace(text, `click`, `.click`, int(flag(i == 0)))
		}
		all[i] = regexp.MustCompile(text)
	}
	return all
}

// nearMisses returns strings that match some pattern, or did until they were changed a little.
func nearMisses(random *rand.Rand) []byte {
	samples := []string{
		"10.255.0.199", "1.2.3.256.4", "fe80::1", "x:ab:12cd", "0:1:2:3:4:5:6:7", "00:1a-2B:3c:4d:5e", "a0-b1-c2-d3-e4-f5", "C:/", "http://a",
		"1BcDeFgHiJkLmNpQrStUvWxYz2", "zzzzBcDeFgHiJkLmNpQrStUvWxYz23BcDeFgHiJkLmNpQrStUvWxYz2",
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz01234567899/",
	}
	samples = slices.Repeat(samples, 5)
	for _, p := range patterns() {
		samples = append(samples, p.texts...)
	}
	const noise = "\x00\x00\x00\x80\x1f\x7f _:-./019afgClIO"
	var data []byte
	for range 2500 {
		sample := []byte(samples[random.IntN(len(samples))])
		switch at := random.IntN(len(sample)); random.IntN(6) {
		case 0:
			sample[at] = noise[random.IntN(len(noise))]
		case 1:
			sample[at] ^= 0x20
		case 2:
			sample = slices.Delete(sample, at, at+1)
		}
		data = append(data, sample...)
		for range random.IntN(4) {
			data = append(data, noise[random.IntN(len(noise))])
		}
	}
	return data
}

func TestStringsAgreeWithRegularExpressions(t *testing.T) {
	data, all := nearMisses(rand.New(rand.NewPCG(2, 2))), expressions()
	var want stringCensus
	for _, s := range regexp.MustCompile(`[\x20-\x7f]{5,}`).FindAll(data, -1) {
		want.strings++
		for _, c := range s {
			want.characters[c]++
		}
		one := stringCensus{index: literals()}
		one.scan(s)
		for i, expression := range all {
			matches := int(flag(expression.Match(s)))
			if want.matches[i] += matches; one.matches[i] != matches {
				t.Errorf("%q matches %v %d times, want %d", s, expression, one.matches[i], matches)
			}
		}
	}
	got := stringCensus{index: literals()}
	got.scan(data)
	if got.strings != want.strings || got.characters != want.characters || got.matches != want.matches {
		t.Errorf("%d strings with matches %v, want %d with %v", got.strings, got.matches, want.strings, want.matches)
	}
	if i := slices.Index(want.matches[:], 0); i >= 0 {
		t.Errorf("nothing matched %v", all[i])
	}
}

func TestStringsAreFoundAtEveryAlignment(t *testing.T) {
	for start := range 70 {
		for length := range 140 {
			for _, tail := range []string{"", "\xff"} {
				c := stringCensus{index: literals()}
				c.scan([]byte(strings.Repeat("\n", start) + strings.Repeat("~", length) + tail))
				if found := int(flag(length >= 5)); c.strings != found || c.characters['~'] != found*length {
					t.Fatalf("%d bytes at %d: %d strings, %d characters", length, start, c.strings, c.characters['~'])
				}
			}
		}
	}
}
