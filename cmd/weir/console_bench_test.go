//go:build browser

package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
)

const millionEvents = 1_000_000

// writeMillion writes a day's events from 65,000 sources, of which a percentage are alerts. No
// two alerts have the same guilty text, and they have 100,000 paths.
func writeMillion(a analyst, path string, percent int) (alerts int) {
	file, err := os.Create(path)
	a.must(err)
	out, random := bufio.NewWriterSize(file, 1<<20), rand.New(rand.NewPCG(1, 1))
	for i := range millionEvents {
		when := time.Unix(1798848000, int64(i)*86_400_000).UTC().Format("2006-01-02T15:04:05.000000-0700")
		fmt.Fprintf(out, `{"timestamp":%q,"flow_id":%d,"src_ip":"10.0.%d.%d","src_port":%d,"dest_ip":"192.0.2.%d","dest_port":80,"proto":"TCP",`+
			`"community_id":"1:LQU9qZlK+B5F3KDmev6m5PMibrg=",`, when, uint64(i/3+1)*0x9E3779B97F4A7C15>>13, random.IntN(256), random.IntN(256), 1024+i%60000, i%50)
		request := fmt.Sprintf(`"tx_id":0,"http":{"hostname":"site%d.example","url":"/products/%d?id=7%%27+UNION+SELECT+name%%2C+password+FROM+users%d--",`+
			`"http_user_agent":"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0","http_method":"GET","protocol":"HTTP/1.1","status":200,"length":512}`, i%50, random.IntN(100_000), i)
		switch {
		case i%100 < percent:
			alerts++
			kind := 1 + random.IntN(8)
			fmt.Fprintf(out, `"event_type":"alert","alert":{"action":"allowed","gid":1,"signature_id":199000%d,"rev":1,"signature":"WEIR Attack %[1]d in HTTP request",`+
				`"category":"Web Application Attack","severity":%d,"metadata":{"basis":["ml"],"detector":["payload"],"score":["0.993"]},"context":{"findings":[`+
				`{"detector":"payload","model":"1@3fa2c1d9","class":"sqli","score":0.993,"threshold":0.55,"field":"query:id","excerpt":"' UNION SELECT name, password FROM users%d--",`+
				`"value":"7' UNION SELECT name, password FROM users%[3]d--","span":[1,44],"steps":["percent"],"reasons":["'","UNION SELECT","FROM","--"]}]}},%s}`+"\n", kind, 1+kind%3, i, request)
		case i%2 == 0:
			fmt.Fprintf(out, `"event_type":"http",%s}`+"\n", request)
		default:
			fmt.Fprintf(out, `"event_type":"flow","app_proto":"http","flow":{"pkts_toserver":6,"pkts_toclient":5,"bytes_toserver":729,"bytes_toclient":%d,"start":%q,"end":%[2]q,`+
				`"age":0,"state":"closed","reason":"timeout","alerted":false},"tcp":{"tcp_flags":"1b","syn":true,"fin":true,"psh":true,"ack":true,"state":"closed"}}`+"\n", i%9000, when)
		}
	}
	a.must(errors.Join(out.Flush(), file.Sync(), file.Close()))
	return alerts
}

// slowestFilter returns the longest time, in milliseconds, from a change of a filter to the frame that shows it.
func (b browser) slowestFilter() (slowest float64) {
	b.click("nav a", "Alerts")
	b.see(".total", "alerts")
	for _, change := range [][2]string{
		{"q", "u"}, {"q", "union"}, {"q", "union users77"}, {"q", "nowhere"}, {"q", "10.0.7."}, {"q", "site7.example/products/1"}, {"q", ""},
		{"severity", "1"}, {"severity", ""}, {"group", "source"}, {"group", "none"}, {"group", ""},
	} {
		took, err := strconv.ParseFloat(b.evaluate(`new Promise((done) => {
			const control = document.querySelector(%q === "q" ? "input" : "select[name=%[1]s]"), start = performance.now();
			control.value = %q;
			control.dispatchEvent(new Event(control.name ? "change" : "input"));
			requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
		})`, change[0], change[1]), 64)
		b.must(err)
		b.Logf("%s=%q: %.0f ms", change[0], change[1], took)
		slowest = max(slowest, took)
	}
	return slowest
}

// BenchmarkMillionEvents times each way from nothing to the overview with its chart, and then the filters.
func BenchmarkMillionEvents(b *testing.B) {
	for _, percent := range []int{1, 50, 100} {
		b.Run(fmt.Sprint(percent, "_percent_alerts"), func(b *testing.B) {
			tab, logs := newBrowser(newAnalyst(b)), b.TempDir()
			alerts, report := humanize.Comma(int64(writeMillion(tab.analyst, filepath.Join(logs, "eve.json"), percent))), filepath.Join(logs, "report.html")
			timed := func(unit string, work func()) {
				start := time.Now()
				work()
				b.ReportMetric(time.Since(start).Seconds(), unit)
			}
			show := func(link string) {
				tab.open(link)
				tab.see("main:has(canvas) .tile", alerts)
			}
			for range b.N {
				var link string
				var stop func()
				timed("console-open-s", func() {
					link, stop = tab.serve(logs)
					show(link)
				})
				b.ReportMetric(tab.slowestFilter(), "console-filter-ms")
				tab.open("about:blank")
				stop()
				timed("report-write-s", func() { tab.run("report", logs, "-o", report) })
				timed("report-open-s", func() { show("file://" + report) })
				b.ReportMetric(tab.slowestFilter(), "report-filter-ms")
			}
			info, err := os.Stat(report)
			tab.must(err)
			b.ReportMetric(float64(info.Size())/1e6, "report-MB")
		})
	}
}
