package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

// A chore is a command with a generated input, which is the file "input" in its folder.
type chore struct {
	name, arguments string
	// items is the size of the large input. A chore with none times starting alone.
	items int
	head  string
	item  func(out io.Writer, n int)
}

const (
	pcapHead = "\xd4\xc3\xb2\xa1\x02\x00\x04\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff\x00\x00\x01\x00\x00\x00"
	zeekHead = "#fields\tts\tid.orig_h\tid.resp_h\tid.resp_p\tproto\tduration\torig_ip_bytes\tresp_ip_bytes\torig_pkts\tresp_pkts\tconn_state\n"

	importing = "hashes import input --database out/hashes.db"
)

var chores = []chore{
	{name: "replay-nothing", arguments: "replay input -l out", head: pcapHead},
	{name: "scan-nothing", arguments: "scan input", head: "text"},
	{name: "config", arguments: "config input", head: "workers: 2"},
	{"hashes-plain", importing, 1_000_000, "", func(out io.Writer, n int) { fmt.Fprintf(out, "%s\n", hashOf(n)) }},
	{"hashes-csv", importing, 300_000, "first_seen,sha256,file_name,signature\n", func(out io.Writer, n int) {
		fmt.Fprintf(out, "\"2027-01-02 03:04:05\",\"%s\",\"file%d.exe\",\"Family%d\"\n", hashOf(n), n, n%1000)
	}},
	{"hashes-misp", importing, 100_000, "", func(out io.Writer, n int) {
		fmt.Fprintf(out, `{"Event":{"info":"Case %d","Attribute":[{"category":"Payload delivery","type":"sha256","value":%q,"to_ids":true}]}}`+"\n", n/100, hashOf(n))
	}},
	{"behaviour-table", "behaviour input --learn 500 --json", 50_000, "cpu,memory,sent,received\n", func(out io.Writer, n int) {
		fmt.Fprintf(out, "%.2f,%d,%d,%d\n", 50+20*math.Sin(float64(n)/46), scatter(n, 97), scatter(n, 1009), scatter(n, 9973))
	}},
	{"behaviour-zeek", "behaviour input --learn 2h", 300_000, zeekHead, func(out io.Writer, n int) {
		fmt.Fprintf(out, "%d.5\t10.0.0.%d\t198.18.0.%d\t443\ttcp\t1.5\t%d\t%d\t9\t12\tSF\n", 1_800_000_000+n/5, n%50, scatter(n, 101), scatter(n, 1009), scatter(n, 9973))
	}},
	{"behaviour-eve", "behaviour input --learn 2h", 100_000, "", connectionEvents},
	{"enrich", "enrich input -l out --once", 100_000, "", connectionEvents},
	{"report", "report input -o out/report.html", 100_000, "", connectionEvents},
}

func scatter(n int, below uint64) uint64 { return uint64(n) * 0x9e3779b97f4a7c15 >> 20 % below }

func hashOf(n int) string {
	return strings.Repeat(fmt.Sprintf("%016x", uint64(n+1)*0x9e3779b97f4a7c15), 4)
}

// connectionEvents writes Suricata's events of one request with a new value. One in a hundred is an attack, with an alert.
func connectionEvents(out io.Writer, n int) {
	when := time.Unix(1_800_000_000+int64(n/5), 0).UTC().Format("2006-01-02T15:04:05.000000-0700")
	event := func(kind, rest string) {
		fmt.Fprintf(out, `{"timestamp":%q,"flow_id":%d,"event_type":%q,"src_ip":"10.0.0.%d","src_port":40000,"dest_ip":"198.18.0.1","dest_port":80,"proto":"TCP",%s}`+"\n",
			when, n+1, kind, n%50, rest)
	}
	url := fmt.Sprintf("/search?q=%s,+%s+%d", words[scatter(n, uint64(len(words)))], words[n%len(words)], n)
	if n%100 == 0 {
		url += "%27+UNION+SELECT+name,password+FROM+users--"
		event("alert", `"alert":{"action":"allowed","signature_id":1,"signature":"Test","severity":2}`)
	}
	request := fmt.Sprintf(`"http":{"hostname":"shop.example","url":%q,"http_user_agent":"curl/8.0","http_method":"GET","protocol":"HTTP/1.1","status":200}`, url)
	event("http", request)
	event("fileinfo", fmt.Sprintf(`%s,"fileinfo":{"filename":"/search","state":"CLOSED","size":900,"sha256":%q}`, request, hashOf(n)))
	event("flow", fmt.Sprintf(`"flow":{"pkts_toserver":5,"pkts_toclient":4,"bytes_toserver":700,"bytes_toclient":1400,"start":%q,"end":%[1]q}`, when))
}

// commandsCommand times the commands that read no traffic, and starting.
func commandsCommand(args []string) error {
	flags := flag.NewFlagSet("weir-bench commands", flag.ExitOnError)
	weir := flags.String("weir", "bin/weir", "the weir `program`")
	scratch := flags.String("scratch", os.TempDir(), "the `folder` for generated inputs and for outputs")
	var all []string
	for _, c := range chores {
		all = append(all, c.name)
	}
	flags.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: weir-bench commands [flags] [CASE...]\n\nCases:", strings.Join(all, " "))
		flags.PrintDefaults()
	}
	_ = flags.Parse(args) // It exits on an error.
	names, err := chosen(flags.Args(), all)
	if err != nil {
		return err
	}
	program, err := filepath.Abs(*weir)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp(*scratch, "weir-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "case\titems\tinput\tseconds\tprocessor seconds\tpeak Pss")
	for _, c := range chores {
		if !slices.Contains(names, c.name) {
			continue
		}
		for _, items := range slices.Compact([]int{c.items / 10, c.items}) {
			row, err := c.measure(program, folder, items)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			fmt.Fprintln(table, row)
		}
	}
	return nil
}

// measure returns a row of the table, with the quickest of several runs.
func (c chore) measure(weir, folder string, items int) (row string, err error) {
	size, err := c.write(filepath.Join(folder, "input"), items)
	if err != nil {
		return "", err
	}
	runs, best := 2, time.Duration(math.MaxInt64)
	if items == 0 {
		runs = 10
	}
	for range runs {
		command := exec.Command(weir, strings.Fields(c.arguments)...)
		command.Dir, command.Env = folder, append(os.Environ(), "XDG_DATA_HOME="+folder)
		took, peak, err := watchRun(command, filepath.Join(folder, "out"))
		if err != nil {
			return "", err
		}
		if took < best {
			best = took
			row = fmt.Sprintf("%s\t%d\t%s\t%.3f\t%.3f\t%s", c.name, items, humanize.Bytes(uint64(size)), took.Seconds(), timeUsed(command).Seconds(), sampled(peak))
		}
	}
	return row, nil
}

func sampled(peak memory) string {
	if peak.peakMemory == 0 {
		return "too short"
	}
	return humanize.Bytes(peak.peakMemory)
}

func (c chore) write(path string, items int) (size int64, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	fmt.Fprint(out, c.head)
	for n := range items {
		c.item(out, n)
	}
	err = out.Flush()
	size, _ = file.Seek(0, io.SeekCurrent)
	return size, errors.Join(err, file.Close())
}
