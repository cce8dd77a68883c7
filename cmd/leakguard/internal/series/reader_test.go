package series

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func read(opts Options, inputs ...string) ([]Series, []string, error) {
	r, err := NewReader(opts)
	for i := 0; err == nil && i < len(inputs); i++ {
		err = r.Read(fmt.Sprint("in", i), strings.NewReader(inputs[i]))
	}
	if err != nil {
		return nil, nil, err
	}
	return r.Series()
}

const newYear = 1767225600 // 2026-01-01

// describe writes series as "name resource seconds=value ...", with times from
// newYear where they are near it, and memory in MiB.
func describe(all []Series) string {
	var each []string
	for _, s := range all {
		text := s.Name + " " + string(s.Resource)
		for _, p := range s.Points {
			if p.Time > leastEpoch {
				p.Time -= newYear
			}
			if s.Unit == "bytes" {
				p.Value /= 1 << 20
			}
			text += fmt.Sprintf(" %.8g=%.7g", p.Time, p.Value)
		}
		each = append(each, text)
	}
	return strings.Join(each, "; ")
}

func TestExportsHoldTheSameSamples(t *testing.T) {
	load := func(name string) []Series {
		data, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		all, _, err := read(Options{}, string(data))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		return all
	}
	want := map[float64]float64{}
	for _, p := range load("clean.csv")[0].Points {
		want[p.Time] = p.Value
	}
	for name, points := range map[string]int{
		"grafana-epoch-ms.csv": 240, "grafana-formatted.csv": 240, "grafana-semicolon.csv": 233, "kubectl-top.txt": 240,
		"long-form.csv": 240, "newest-first-decimal-comma.csv": 240, "query-range.json": 240,
	} {
		all := load(name)
		s := all[0]
		if len(s.Points) != points || s.Resource != "memory" || len(all) > 1 && (s.Name != "widget-v2" || all[1].Name != "widget-v1") {
			t.Errorf("%s: got %d points of %s, named %q", name, len(s.Points), s.Resource, s.Name)
		}
		for _, p := range s.Points {
			if v := want[math.Floor(p.Time)]; v != p.Value {
				t.Fatalf("%s: got %v, want the value %v", name, p, v)
			}
		}
	}
}

const (
	cleanCSV = "time,fds\n1767225600,10\n1767225660,11\n"
	twoFDs   = "fds fds 0=10 60=11"
	twoMiBs  = "memory memory 0=100 60=200"
)

type readCase struct {
	name, in string
	opts     Options
	want     string // by describe
	note     string
}

func encoded(order unicode.Endianness, bom unicode.BOMPolicy) string {
	s, _ := unicode.UTF16(order, bom).NewEncoder().String(cleanCSV)
	return s
}

func zipped(s string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = io.WriteString(z, s)
	_ = z.Close()
	return b.String()
}

func readCases() []readCase {
	const result = `[{"metric":{"__name__":"process_open_fds","pod":"a"},"values":[[1767225600,"10"],[1767225630,"NaN"],[1767225660,"11"]]}]`
	return []readCase{
		{name: "clean", in: cleanCSV, want: twoFDs},
		{name: "CR", in: strings.ReplaceAll(cleanCSV, "\n", "\r"), want: twoFDs},
		{name: "UTF-16", in: encoded(unicode.LittleEndian, unicode.UseBOM), want: twoFDs},
		{name: "UTF-16, big-endian", in: encoded(unicode.BigEndian, unicode.UseBOM), want: twoFDs},
		{name: "gzip", in: zipped(cleanCSV), want: twoFDs},
		{name: "Windows-1252", in: "Zeit;M\xe9moire (Mo)\n1767225600;1\xa0024\n", want: "Mmoire (Mo) memory 0=1024", note: "--si"},
		{name: "tabs", in: strings.ReplaceAll(cleanCSV, ",", "\t"), want: twoFDs},
		{name: "spaces", in: "time   memory\n2026-01-01 00:00:00  100 MiB\n2026-01-01 00:01:00  200 MiB", want: twoMiBs},
		{name: "pasted spaces", in: "time\u00a0fds\n1767225600\u00a0\u00a010\n1767225660 11\n", want: twoFDs},
		{name: "Markdown", in: "| time | fds |\n|---|--:|\n| 1767225600 | 10 |\n| 1767225660 | 11 |\n", want: twoFDs},
		{name: "title", in: "Widget, exported\nFrom,2026-01-01,240\n,\n" + cleanCSV + "Total,21\n", want: twoFDs, note: "summary on line 7"},
		{name: "commented header", in: "# time,fds\n1767225600,10\n1767225660,11\n", want: twoFDs},
		{name: "joined files", in: "time,fds\n1767225600,10\n\ntime,fds\n1767225600,10\n1767225660,11\n", want: twoFDs},
		{name: "no header", in: "1767225600,104857600\n1767225660,209715200\n", want: "series memory 0=100 60=200", note: "for memory"},
		{name: "index", in: ",time,fds\n0,1767225600,10\n1,1767225660,11\n", want: twoFDs},
		{name: "R's index", in: "time,fds\n1,1767225600,10\n2,1767225660,11\n", want: twoFDs},
		{name: "memory like a time", in: "memory,stamp\n1782579200,1767225600\n1887436800,1767225660\n", want: "memory memory 0=1700 60=1800"},
		{name: "units row", in: "time,memory\ns,MiB\n1767225600,100\n1767225660,200\n", want: twoMiBs},
		{name: "units change", in: "time,memory\n1767225600,102400 KiB\n1767225660,1.5 GiB\n", want: "memory memory 0=100 60=1536"},
		{name: "unit column", in: "time,memory,unit\n1767225600,102400,KiB\n1767225660,200,MiB\n", want: twoMiBs},
		{name: "unit in name", in: "time,rss_kb\n1767225600,102400\n", want: "rss_kb memory 0=100", note: "powers of 1024"},
		{name: "unit in camel case", in: "time,heapMiB\n1767225600,100\n", want: "heapMiB heap 0=100"},
		{name: "--si", in: "time,memory\n1767225600,104.8576 MB\n", opts: Options{SI: true}, want: "memory memory 0=100"},
		{name: "--unit", in: "time,usage\n1767225600,102400\n", opts: Options{Unit: "KiB"}, want: "usage memory 0=100"},
		{name: "--unit leaves counts", in: cleanCSV, opts: Options{Unit: "KiB"}, want: twoFDs},
		{name: "--unit fills in", in: "time,memory\n1767225600,100\n1767225660,200 MiB\n", opts: Options{Unit: "MiB"}, want: twoMiBs},
		{name: "tiny memory", in: "time,memory\n1767225600,1024\n", want: "memory memory 0=0.0009765625", note: "--unit"},
		{name: "short", in: "time,goroutines\n1767225600,900\n1767225660,1.2 K\n", want: "goroutines goroutines 0=900 60=1200"},
		{name: "thousands after hundreds", in: "time,fds\n1767225600,998\n1767225660,\"1,024\"\n", want: "fds fds 0=998 60=1024"},
		{name: "decimal comma", in: "time;memory [GiB]\n1767225600;1,125\n1767225660;1,25\n", want: "memory [GiB] memory 0=1152 60=1280"},
		{name: "too much for thousands", in: "time;memory\n1767225600;100,000 MiB\n1767225660;200,000 MiB\n", want: twoMiBs, note: "with decimals"},
		{name: "--decimal", in: "time;fds\n1767225600;1.024\n", opts: Options{Decimal: "comma"}, want: "fds fds 0=1024"},
		{name: "missing", in: "time,fds\n1767225540,\n1767225600,10\n1767225630,#DIV/0!\n1767225660,11\n", want: twoFDs, note: "2 missing values"},

		{name: "date and time", in: "Date,Time,fds\n2026-01-01,00:00,10\n2026-01-01,00:01,11\n", want: twoFDs},
		{name: "day first, shown late", in: "time,fds\n02/01/2026 00:00,10\n13/01/2026 00:00,11\n", want: "fds fds 86400=10 1036800=11"},
		{name: "--time-format", in: "time,fds\n01/02/2026,10\n01/03/2026,11\n", opts: Options{TimeFormat: "mdy"}, want: "fds fds 86400=10 172800=11"},
		{name: "consecutive days", in: "time,fds\n1/1/26 0:00,1\n1/1/26 8:00,2\n1/1/26 16:00,3\n2/1/26 0:00,4\n2/1/26 8:00,5\n",
			want: "fds fds 0=1 28800=2 57600=3 86400=4 115200=5", note: "day first"},
		{name: "serial", in: "time,fds\n46023,10\n46023.000694,11\n", want: twoFDs},
		{name: "elapsed", in: "minutes,fds\n0,10\n1,11\n", want: twoFDs},
		{name: "elapsed, with thousands", in: "seconds,fds\n960,10\n\"1,020\",11\n", want: "fds fds 960=10 1020=11"},
		{name: "elapsed, with decimals", in: "seconds,fds\n0.500,10\n1.020,11\n", want: "fds fds 0.5=10 1.02=11"},
		{name: "no first value", in: "time,fds\n2025-12-31 23:59,\n2026-01-01 00:00,10\n", want: "fds fds 0=10"},
		{name: "no header and no first value", in: "2025-12-31 23:59,\n2026-01-01 00:00,10\n", want: "series app:series 0=10"},
		{name: "elapsed, no unit", in: "t,fds\n0,10\n60,11\n", want: twoFDs, note: "seconds since"},
		{name: "midnight", in: "time,fds\n23:59:00,10\n00:00:00,11\n", want: twoFDs},
		{name: "--zone", in: "time,fds\n2026-01-01 02:00,10\n2026-01-01T00:01Z,11\n", opts: Options{Zone: time.FixedZone("", 7200)}, want: twoFDs},
		{name: "--step", in: "fds\n10\n11\n", opts: Options{Step: time.Minute}, want: twoFDs},
		{name: "--time", in: "time,b,fds\n5,1767225600,10\n5,1767225660,11\n", opts: Options{Time: "b"}, want: twoFDs},

		{name: "other columns", in: "time,cpu,memory_limit,fds,notes\n1767225600,1,9,10,ok\n1767225660,2,9,11,deployed\n", want: twoFDs, note: `"cpu", "memory_limit"`},
		{name: "pods named like resources", in: "time,thread-pool-1,rate-limiter-2,api\n1767225600,2097152,2097152,2097152\n",
			want: "thread-pool-1 memory 0=2; rate-limiter-2 memory 0=2; api memory 0=2"},
		{name: "gauge", in: "time,nodes\n1767225600,10\n", want: "nodes app:nodes 0=10"},
		{name: "--resource overrides", in: cleanCSV, opts: Options{Resource: "threads"}, want: "fds threads 0=10 60=11"},
		{name: "--resource chooses", in: "time,memory,fds\n1767225600,5,10\n1767225660,5,11\n", opts: Options{Resource: "fds"}, want: twoFDs},
		{name: "equal names", in: "time,fds,fds\n1767225600,1,2\n", want: "fds fds 0=1; fds (column 3) fds 0=2"},
		{name: "long", in: "time,ns,pod,fds\n1767225600,Shop,a,1\n1767225600,shop,b,2\n1767225660,shop,a,3\n", want: "a fds 0=1 60=3; b fds 0=2"},
		{name: "long by metric", in: "time,metric,value\n1767225600,go_goroutines,1\n1767225600,rss_mib,2\n1767225600,cpu_seconds,3\n",
			want: "go_goroutines goroutines 0=1; rss_mib memory 0=2", note: "cpu_seconds"},
		{name: "--series", in: "time,pod,fds,threads\n1767225600,a-1,1,2\n1767225600,b-1,3,4\n", opts: Options{Series: []string{"Threads", "b-*"}}, want: "threads threads 0=4"},
		{name: "numbers as labels", in: "time,replica,fds\n1767225600,0,5\n1767225603,1,6\n1767225660,0,7\n", want: "0 fds 0=5 60=7; 1 fds 3=6"},
		{name: "docker stats", in: "time,name,memory\n2026-01-01 00:00,web,100MiB / 1GiB\n2026-01-01 00:01,web,200MiB / 1GiB\n", want: twoMiBs},
		{name: "InfluxDB", in: "#group,false\n,result,table,_start,_time,_value,_field\n,,0,2025-01-01T00:00:00Z,2026-01-01T00:00:00Z,10,num_fds\n", want: "num_fds fds 0=10"},
		{name: "only labels", in: "time,memory,\"{pod=\"\"b\"\"}\"\n1767225600,2097152,2097152\n", want: `memory memory 0=2; {pod="b"} memory 0=2`},
		{name: "--by", in: "time,shard,fds\n1767225600,1,5\n1767225600,2,6\n", opts: Options{By: "shard"}, want: "1 fds 0=5; 2 fds 0=6"},

		{name: "top", in: "--- 2026-01-01T00:00:00Z ---\nPOD NAME CPU(cores) MEMORY(bytes)\na app 1m 100Mi\na proxy 1m 5Mi\n" +
			"Thu Jan  1 01:00:30 AM CET 2026\nerror: metrics not available yet\n1767225660\nPOD NAME CPU(cores) MEMORY(bytes)\na app 1m 1Gi\n",
			want: "app memory 0=100 60=1024; proxy memory 0=5", note: "metrics not available"},
		{name: "top, stamped lines", in: "2026-01-01 00:00:00 shop a 1m 100Mi\n2026-01-01 00:01:00 shop a 1m 200Mi\n", want: "a memory 0=100 60=200"},
		{name: "top with --step", in: "a 1m 5% 100Mi 9%\na 1m 5% 200Mi 9%\n", opts: Options{Step: time.Minute}, want: "a memory 0=100 60=200"},

		{name: "JSON", in: `{"data":{"result":` + result + `},"warnings":["partial"]}`, want: "a fds 0=10 60=11", note: "warns: partial"},
		{name: "JSON results, fenced", in: "```json\n" + result + "\n```\n", want: "a fds 0=10 60=11", note: "1 missing value"},
	}
}

func TestRead(t *testing.T) {
	for _, c := range slices.Concat(readCases(), columnCases(), logCases()) {
		all, notes, err := read(c.opts, c.in)
		if got := describe(all); err != nil || got != c.want || !strings.Contains(strings.Join(notes, "\n"), c.note) {
			t.Errorf("%s:\n got %s, notes %q, %v\nwant %s, a note with %q", c.name, got, notes, err, c.want, c.note)
		}
	}
}

func refusals() []readCase {
	return []readCase{
		{in: "", want: "empty"},
		{in: encoded(unicode.LittleEndian, unicode.IgnoreBOM), want: "byte order mark"},
		{in: "time,fds\n", want: "no rows"},
		{in: "PK\x03\x04....", want: "save the sheet as CSV"},
		{in: cleanCSV + "1767225720,about 12\n", want: `line 4: "about 12" in "fds" is not a number`},
		{in: cleanCSV + "yesterday,12\n", want: `line 4: "yesterday" in "time" is not a time`},
		{in: "time,fds\nyesterday,9\n1767225600,10\n1767225660,11\n", want: `line 2: "yesterday"`},
		{in: "time,fds\n1767225540,lots\n1767225600,10\n1767225660,11\n", want: `line 2: "lots"`},
		{in: "time,fds\n5th 07:00,1\n", want: `such as "5th 07:00"`},
		{in: "time,pod,memory\n2026-01-01 00:00,a,12 of 1GiB\n", want: `line 2: "12 of 1GiB"`},
		{in: cleanCSV + "17672", want: "line 4"},
		{in: cleanCSV + ",12\n", want: "line 4"},
		{in: cleanCSV + "1767225720,12,5\n", want: "line 4: 3 cells"},
		{in: cleanCSV + "12:00,12\n", want: "not written like"},
		{in: cleanCSV + "1767225600,12\n1767225660,13\n", want: "--by"},
		{in: "time;fds\n1767225600;1.024\n", want: "--decimal"},
		{in: "time,memory\n1767225600,100 MiB\n1767225660,200\n", want: "--unit"},
		{in: "time,memory\n1767225600,100 MiB\n1767225660,20%\n", want: "another kind of unit"},
		{in: "time,fds\n01/02/2026,10\n01/03/2026,11\n", want: "--time-format dmy"},
		{in: "time,fds\n13/02/2026,10\n02/14/2026,11\n", want: "others the month"},
		{in: "time,fds\n46023,10\n46024,11\n", want: "--time-format excel"},
		{in: "fds,threads\n10,4\n11,4\n", want: "--time"},
		{in: cleanCSV, opts: Options{Series: []string{"heap"}}, want: `"heap" matches nothing; the input has "fds"`},
		{in: cleanCSV, opts: Options{Resource: "ram"}, want: "--resource"},
		{in: "a 1m 100Mi\na 1m 200Mi\n", want: "--step"},
		{in: "1767225600\na 1m 100Mi\njeudi\na 1m 200Mi\n", want: "some are missing"},
		{in: `{"status":"error","errorType":"bad_data","error":"parse error"}`, want: "bad_data: parse error"},
		{in: `{"data":{"result":[{"metric":{},"value":[1,"2"]}]}}`, want: "query_range"},
		{in: `{"data":{"result":[{"metric":{},"values":[[1,"x"]]}]}}`, want: "has no number"},
		{in: `{"data":{"result":[{"metric":{},"values":[[1,"2"]]}`, want: "cut short"},
		{in: "time,tx_bytes,request_id\n1767225600,5e9,7e9\n", want: "only counters"},
		{in: "Time CPU use Real\n0 3 100\n60 3 200\n", want: "two spaces or a tab"},
		{in: "NAME   MEM USAGE / LIMIT\napi   1MiB / 1GiB\n", want: "run date before each sample"},
		{in: "00:00:01 kbmemfree kbavail kbmemused\n00:10:01 9 8 7\n", want: "output of sar, which is not read; export it with sadf"},
		{in: `{"findings":[]}`, want: "not the answer"},
		{in: `{"time":1767225600,"msg":"done","bytes":7}`, want: "nor JSON Lines"},
		{in: `{"data":{"resultType":"matrix","result":null}}`, want: "no samples"},
		{in: "2026-01-01 00:00:00 processed 100 items\n2026-01-01 00:01:00 processed 200 items\n", want: "a log that names no resource"},
		{in: "2026-01-01 00:00:00 INFO handled a request thread=7\n", want: "a log that names no resource"},
		{in: "Thu Jan  1 00:00:00 UTC 2026\nMem:  16000  1994  12005  0  2000  14005\n", want: "output of free"},
		{in: gcTrace(40, 900, 100) + gcTrace(25, 600, 100), want: "a file of its own"},
		{in: "\x7fELF\x02\x01\x01\x00\xff\xfe", want: "binary file"},
		{in: cleanCSV + "\x1f\x80\x7fx,12\n", want: `line 4: "x" in "time"`},
	}
}

func TestRefuse(t *testing.T) {
	for _, c := range refusals() {
		if all, _, err := read(c.opts, c.in); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %s, %v; want an error with %q", c.in, describe(all), err, c.want)
		}
	}
}

func TestProfilesArePointedToInspect(t *testing.T) {
	for _, c := range []struct {
		profile string
		debug   int
		kind    string
	}{{"heap", 0, "pprof profile"}, {"heap", 1, "pprof profile"}, {"goroutine", 0, "pprof profile"}, {"goroutine", 1, "goroutine dump"}, {"goroutine", 2, "goroutine dump"}} {
		var in strings.Builder
		if err := pprof.Lookup(c.profile).WriteTo(&in, c.debug); err != nil {
			t.Fatal(err)
		}
		if _, _, err := read(Options{}, in.String()); err == nil || !strings.Contains(err.Error(), c.kind) || !strings.Contains(err.Error(), "leakguard inspect OLD NEW") {
			t.Errorf("%s, debug=%d: got %v", c.profile, c.debug, err)
		}
	}
}

func TestWhatIsNotUse(t *testing.T) {
	for name, want := range map[string]string{
		"node_memory_MemAvailable_bytes": "free", "mem-free (%)": "free", "freeMemory": "free",
		"buffersMemory": "cache", "container_memory_cache": "cache", "Cached": "cache",
		"node_memory_MemTotal_bytes - node_memory_MemAvailable_bytes": "", "1 - mem_free_ratio": "",
		"free-tier-7d9f": "", "cache_bytes": "", "open_buffers": "", "memcached_rss": "",
	} {
		if got := hintOf(name).notUse; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestDatesWithoutAYearFollowEachOther(t *testing.T) {
	for _, in := range []string{
		"Dec 31 23:59:00 box api[7]: fds=10\nJan  1 00:00:00 box api[7]: fds=11\n",
		"I1231 23:59:00.000000 1 main.go:9] \"stats\" fds=10\nI0101 00:00:00.000000 1 main.go:9] \"stats\" fds=11\n",
		"#  date pid user pr ni virt res shr s cpu mem time+ command\n" +
			"Mar 02 09:00:00 7 app 20 0 12,0g 2,0g 900 S 5,0 10,0 1:00.00 api\nMar 02 09:01:00 7 app 20 0 12,0g 2,5g 900 S 5,0 10,0 1:00.00 api\n",
	} {
		all, _, err := read(Options{}, in)
		if err != nil || len(all) != 1 || len(all[0].Points) != 2 {
			t.Fatalf("%q: got %s, %v", in, describe(all), err)
		}
		if p := all[0].Points; p[1].Time-p[0].Time != 60 || p[1].Value <= p[0].Value || time.Since(time.Unix(int64(p[0].Time), 0)).Hours() > 368*24 {
			t.Errorf("%q: got %v", in, p)
		}
	}
}

func TestALogLongerThanItsHead(t *testing.T) {
	var in strings.Builder
	for i := range 2 * headLines {
		fmt.Fprintf(&in, "ts=%d fds=10\n", newYear+i)
	}
	all, notes, err := read(Options{}, in.String()+"ts=1767325600 fds=10 threads=4\n")
	if err != nil || len(all) != 1 || len(all[0].Points) != 2*headLines+1 || !strings.Contains(strings.Join(notes, ""), `left out "threads"`) {
		t.Errorf("got %.80s, notes %q, %v", describe(all), notes, err)
	}
}

func TestEncodingsGiveTheSameSamples(t *testing.T) {
	// The rows with more than ASCII come late, so a guess from the first bytes would fail.
	text := "Zeit;Pod;Speicher (MiB)\n" + strings.Repeat("1767225600;api;999\n", 100) + "1767225660;api;1\u00a0024\n1767225720;api;–\n1767225600;café;5\n"
	for _, e := range []encoding.Encoding{unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), charmap.Windows1252} {
		in, _ := e.NewEncoder().String(text)
		all, _, err := read(Options{}, in)
		if got := strings.Replace(describe(all), "é", "", 1); got != "api memory 0=999 60=1024; caf memory 0=5" {
			t.Errorf("%v: got %s, %v", e, got, err)
		}
	}
}

func TestNamesAreUniqueAcrossInputs(t *testing.T) {
	all, _, err := read(Options{}, "time,pod,fds\n1767225600,a,1\n", "time,pod,fds\n1767225600,b,2\n", "time,pod,fds\n1767225600,b,3\n")
	if got, want := describe(all), "a fds fds 0=1; in1 b fds fds 0=2; in2 b fds fds 0=3"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestTimesOfDayCountFromTheEarliest(t *testing.T) {
	all, _, err := read(Options{}, "time,fds\n14:01:00,1\n", "time,threads\n14:00:00,2\n")
	if got, want := describe(all), "fds fds 60=1; threads threads 0=2"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestFailedReadIsAnError(t *testing.T) {
	broken := errors.New("broken pipe")
	for _, start := range []string{
		"time,fds\n" + strings.Repeat("1767225600,10\n", 9000),
		strings.Repeat("1767225600\na 1m 100Mi\n", 9000),
		strings.Repeat(`[{"metric":{},"values":[[1,"2"]]}]`+"\n", 9000),
	} {
		r, _ := NewReader(Options{})
		if err := r.Read("in", io.MultiReader(strings.NewReader(start), iotest.ErrReader(broken))); !errors.Is(err, broken) {
			t.Errorf("%.20q: got %v", start, err)
		}
	}
}

// endless reads as its start, then as the next of its lines, for ever.
type endless struct {
	pending []byte
	line    func(i int) string
	i       int
}

func (e *endless) Read(p []byte) (int, error) {
	for ; len(e.pending) < len(p); e.i++ {
		e.pending = append(e.pending, e.line(e.i)...)
	}
	n := copy(p, e.pending)
	e.pending = e.pending[n:]
	return n, nil
}

func TestLimits(t *testing.T) {
	same := func(s string) func(int) string { return func(int) string { return s } }
	for _, c := range []struct {
		start string
		line  func(int) string
		want  string
	}{
		{"time,fds\n", func(i int) string { return fmt.Sprint(newYear+i, ",1\n") }, "5000 points"},
		{"time,pod,fds\n", func(i int) string { return fmt.Sprint(newYear, ",p", i, ",1\n") }, "100 series"},
		{"", same(strings.Repeat("x", 999)), "first line"},
		{cleanCSV, same(strings.Repeat("x", 999)), "4 MiB long"},
		{cleanCSV + `1767225720,"`, same(strings.Repeat("x", 999) + "\n"), "4 MiB long"},
		{cleanCSV, same("# " + strings.Repeat("x", 999) + "\n"), "without a sample"},
		{cleanCSV, same(strings.Repeat(" ", 9999) + "1767225720,1\n"), "over 16 MiB"},
	} {
		r, _ := NewReader(Options{})
		r.maxPoints, r.maxSeries, r.maxBytes = 5000, 100, 16<<20
		err := r.Read("in", &endless{pending: []byte(c.start), line: c.line})
		if !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
