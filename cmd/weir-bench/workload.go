package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strings"

	"weir/reassembly/synth"
)

// A traffic returns the turns of one connection, and the server's port.
type traffic func(random *rand.Rand) (turns []string, port uint16)

type share struct {
	traffic traffic
	percent int
}

// workload mixes kinds of traffic by their shares of the bytes.
type workload struct {
	name   string
	shares []share
}

var (
	web       = workload{"web", []share{{browsing, 100}}}
	mixed     = workload{"mixed", []share{{encrypted, 85}, {download, 10}, {browsing, 5}}}
	workloads = []workload{web, {"files", []share{{download, 100}}}, mixed}
)

// generate writes a capture with about size bytes of payload.
func generate(path string, size int, w workload) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := synth.NewWriter(file)
	w.frames(size, func(frame []byte) { out.Add(frame) })
	return errors.Join(out.Flush(), file.Close())
}

// frames emits traffic with about size bytes of payload. It is the same every time.
func (w workload) frames(size int, emit func(frame []byte)) {
	const connectionsAtOnce = 300
	random := rand.New(rand.NewPCG(1, 1))
	var open [][][]byte
	sent, total := make([]int, len(w.shares)), 0
	for n := uint32(1); total < size || len(open) > 0; {
		for ; total < size && len(open) < connectionsAtOnce; n++ {
			kind := 0
			for sent[kind]*100 > total*w.shares[kind].percent {
				kind++
			}
			turns, port := w.shares[kind].traffic(random)
			for _, turn := range turns {
				sent[kind], total = sent[kind]+len(turn), total+len(turn)
			}
			c := synth.NewConn(n)
			c.Ends[synth.Server] = netip.AddrPortFrom(c.Ends[synth.Server].Addr(), port)
			open = append(open, c.Exchange(turns...))
		}
		i := random.IntN(len(open))
		if emit(open[i][0]); len(open[i]) == 1 {
			open = slices.Delete(open, i, i+1)
		} else {
			open[i] = open[i][1:]
		}
	}
}

const browserHeaders = "Host: shop.example\r\nUser-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0\r\n" +
	"Accept: text/html,application/json;q=0.9,*/*;q=0.8\r\nAccept-Language: en-GB,en;q=0.7\r\nAccept-Encoding: gzip, br\r\n"

var words = strings.Fields("garden spade blue large cheap steel handle winter seeds hose rake gloves outdoor pot lamp chair")

func phrase(random *rand.Rand, length int, separator string) string {
	picked := make([]string, length)
	for i := range picked {
		picked[i] = words[random.IntN(len(words))]
	}
	return strings.Join(picked, separator)
}

func message(head, contentType, body string) string {
	return fmt.Sprintf("%sContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s", head, contentType, len(body), body)
}

// browsing is five requests, of which one in 2,500 is an SQL injection.
func browsing(random *rand.Rand) (turns []string, port uint16) {
	headers := fmt.Sprintf("%sCookie: lang=en; visit=%016x.%d\r\nReferer: https://shop.example/c/%s\r\n", browserHeaders, random.Uint64(), random.Uint32(), phrase(random, 2, "/"))
	for range 5 {
		request := fmt.Sprintf("GET /search?q=%s&page=%d&sort=price%%3Aasc HTTP/1.1\r\n%s\r\n", phrase(random, 3, "+"), random.IntN(50), headers)
		switch draw := random.IntN(2500); {
		case draw == 0:
			request = fmt.Sprintf("GET /item?id=%d%%27+UNION+SELECT+name,password+FROM+users--+ HTTP/1.1\r\n%s\r\n", random.Uint32(), headers)
		case draw < 600:
			request = message("POST /api/review HTTP/1.1\r\n"+headers, "application/json",
				fmt.Sprintf(`{"item":%d,"text":"%s.","tags":["%s"]}`, random.Uint32(), phrase(random, 12, " "), phrase(random, 4, `","`)))
		}
		turns = append(turns, request, message("HTTP/1.1 200 OK\r\n", "application/json", fmt.Sprintf(`{"id":%d,"title":"%s"}`, random.Uint64(), phrase(random, 60, " "))))
	}
	return turns, 80
}

// noise has a size that is log-normal around median, as the sizes of transfers are.
func noise(random *rand.Rand, median float64) []byte {
	data := make([]byte, 16+int(min(median*math.Exp(1.6*random.NormFloat64()), 20e6)))
	_, _ = rand.NewChaCha8([32]byte(fmt.Appendf(nil, "%032x", random.Uint64()))).Read(data)
	return data
}

func download(random *rand.Rand) (turns []string, port uint16) {
	return []string{
		fmt.Sprintf("GET /files/%s.bin HTTP/1.1\r\n%s\r\n", phrase(random, 3, "-"), browserHeaders),
		message("HTTP/1.1 200 OK\r\n", "application/octet-stream", string(noise(random, 6e3))),
	}, 80
}

// encrypted is TLS records behind the shortest hellos that parse.
func encrypted(random *rand.Rand) (turns []string, port uint16) {
	records := func(kind byte, data []byte) string {
		var out []byte
		for piece := range slices.Chunk(data, 16384) {
			out = append(append(out, kind, 3, 3, byte(len(piece)>>8), byte(len(piece))), piece...)
		}
		return string(out)
	}
	hello := func(kind byte, choices string) string {
		body := "\x03\x03" + strings.Repeat("r", 32) + "\x00" + choices
		return records(22, append([]byte{kind, 0, 0, byte(len(body))}, body...))
	}
	changeCipher := records(20, []byte{1})
	return []string{
		hello(1, "\x00\x02\xc0\x2f\x01\x00"), hello(2, "\xc0\x2f\x00") + changeCipher,
		changeCipher + records(23, noise(random, 400)), records(23, noise(random, 22e3)),
	}, 443
}
