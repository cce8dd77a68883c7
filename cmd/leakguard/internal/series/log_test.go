package series

import (
	"fmt"
	"time"
)

func gcTrace(number int, seconds float64, liveMiB int) string {
	return fmt.Sprintf("gc %d @%.3fs 0%%: 0.05+3.1+0.02 ms clock, 0.1+0/1.2/2.0+0.04 ms cpu, 900->910->%d MB, 920 MB goal, 0 MB stacks, 0 MB globals, 2 P\n", number, seconds, liveMiB)
}

// logCases are logs as the programs print them, with two samples a minute apart.
func logCases() []readCase {
	const (
		banner  = "Linux 6.8.0 (node-3) \t01/01/2026 \t_x86_64_\t(8 CPU)\n\n"
		pidstat = "UID PID minflt/s majflt/s VSZ RSS %MEM Command\n"
		top     = " up 3 days,  2:11,  1 user,  load average: 0.52, 0.58, 0.59\nTasks: 2 total\nMiB Mem : 7821.3 total, 512.0 free\n\n" +
			"  PID USER PR NI VIRT RES SHR S %CPU %MEM TIME+ COMMAND\n    2 root 20 0 0 0 0 S 0.0 0.0 0:00.01 kthreadd\n"
		docker = "CONTAINER ID   NAME   CPU %   MEM USAGE / LIMIT   MEM %   NET I/O   BLOCK I/O   PIDS\n"
		aux    = "USER PID %CPU %MEM VSZ RSS TTY STAT START TIME COMMAND\n"
		twice  = "api memory 0=100 60=200"
	)
	return []readCase{
		{name: "pidstat", want: twice, in: banner + "12:00:00 AM " + pidstat + "12:00:00 AM 0 77 1.00 0.00 999999 102400 1.00 api\n" +
			"12:01:00 AM 0 77 1.00 0.00 999999 204800 2.00 api\nAverage: 0 77 1.00 0.00 999999 153600 1.50 api\n"},
		{name: "pidstat in German", want: twice, in: banner + "00:00:00 " + pidstat + "00:00:00 0 77 1,00 0,00 999999 102400 1,00 api\n\n00:01:00 " + pidstat +
			"00:01:00 0 77 1,00 0,00 999999 204800 2,00 api\n\nDurchschn.: " + pidstat + "Durchschn.: 0 77 1,00 0,00 999999 153600 1,50 api\n"},
		{name: "pidstat -hH --human", want: twice, in: banner + "# Time " + pidstat + "1767225600 0 77 1.00 0.00 1.9G 100.0M 1.0% api\n" +
			"# Time " + pidstat + "1767225660 0 77 1.00 0.00 1.9G 200.0M 2.0% api\n"},
		{name: "pidstat -t", want: "api memory 0=100", in: "00:00:00 UID TGID TID minflt/s majflt/s VSZ RSS %MEM Command\n" +
			"00:00:00 0 77 - 1.00 0.00 999999 102400 1.00 api\n00:00:00 0 - 78 1.00 0.00 999999 102400 1.00 |__api\n"},
		{name: "ps -o pid,rss", want: "77 memory 0=100", in: "1767225600\n  PID   RSS\n   77 102400\n"},
		{name: "top -b", want: "api memory 0=100 60=1536", in: "top - 00:00:00" + top + "77 app 20 0 2.1g 102400 9000 S 1.0 2.0 0:01.00 api\n" +
			"top - 00:01:00" + top + "77 app 20 0 2.1g 1.5g 9000 S 1.0 2.0 0:02.00 api\n"},
		{name: "date and top -bn1", want: twice, in: "1767225600\ntop - 00:00:00" + top + "77 app 20 0 2.1g 100m 9000 S 1.0 2.0 0:01.00 api\n" +
			"1767225660\ntop - 00:01:00" + top + "77 app 20 0 2.1g 200m 9000 S 1.0 2.0 0:02.00 api\n"},
		{name: "ps aux", want: twice, in: "Thu Jan  1 00:00:00 UTC 2026\n" + aux + "app 77 0.1 1.0 999999 102400 ? Ssl 2025 0:01 api --port 80\n" +
			"Thu Jan  1 00:01:00 UTC 2026\n" + aux + "app 77 0.1 1.0 999999 204800 ? Ssl 2025 0:02 api --port 80\n"},
		{name: "docker stats", want: twice, in: "2026-01-01T00:00:00Z\n" + docker + "3f2a api 0.4% 100MiB / 1GiB 9.7% 1kB / 2kB 0B / 0B 9\n" +
			"2026-01-01T00:01:00Z\n" + docker + "3f2a api 0.4% 200MiB / 1GiB 19.5% 1kB / 2kB 0B / 0B 9\n"},
		{name: "docker stats, streamed", want: twice, opts: Options{Step: time.Minute},
			in: "\x1b[2J\x1b[H" + docker + "3f2a api 0.4% 100MiB / 1GiB 9.7% 1kB / 2kB 0B / 0B 9\n\x1b[2J\x1b[H" + docker + "3f2a api 0.4% 200MiB / 1GiB 19.5% 1kB / 2kB 0B / 0B 9\n"},
		{name: "podman stats", want: twice, in: "ID NAME CPU % MEM USAGE / LIMIT MEM % NET IO BLOCK IO PIDS CPU TIME AVG CPU %\n" +
			"1767225600 3f2a api 0.4% 104.8576MB / 8GB 1% 1kB / 2kB 0B / 0B 9 1.2s 0.4%\n1767225660 3f2a api 0.4% 209.7152MB / 8GB 2% 1kB / 2kB 0B / 0B 9 1.3s 0.4%\n"},
		{name: "pidstat, then date", want: twice, in: "00:00:00 " + pidstat + "00:00:00 1001 77 1.00 0.00 999999 102400 1.00 api\n2026-01-01 00:01:00\n" +
			"00:01:00 " + pidstat + "00:01:00 1001 77 1.00 0.00 999999 204800 2.00 api\n"},
		{name: "date, then pidstat in another zone", want: twice, in: "1767225600\n05:30:00 " + pidstat +
			"05:30:00 0 77 1.00 0.00 999999 102400 1.00 api\n05:31:00 0 77 1.00 0.00 999999 204800 2.00 api\n"},
		{name: "top through grep", want: twice, in: "Thu Jan  1 00:00:00 UTC 2026 77 app 20 0 2.1g 100m 9000 S 1.0 2.0 0:01.00 api\n" +
			"Thu Jan  1 00:01:00 UTC 2026 77 app 20 0 2.1g 200m 9000 S 1.0 2.0 0:02.00 api\n"},
		{name: "ps through grep", want: "api memory 0=100", in: "Time: 2026-01-01 00:00:00\napp 77 0.1 1.0 999999 102400 ? Ssl 2025 0:01 api --port 80\n"},

		{name: "gctrace", want: "live heap heap 0=100 60=200", note: "live heap", in: "starting\n" + gcTrace(1, 0, 100) + "INFO heap=3\nweb | " + gcTrace(2, 60, 200)},
		{name: "gctrace of two lives", want: "live heap heap 60=200 61=4", in: gcTrace(70, 60, 200) + gcTrace(1, 1, 4)},
		{name: "JSON Lines", want: "a memory 0=100 60=200; b memory 0=1", note: "skipped lines", in: `{"ts":1767225600,"pod":"a","mem":{"rss_mib":100}}` + "\n" +
			`{"ts":1767225600,"pod":"b","mem":{"rss_mib":1}}` + "\n" + `{"ts":1767225630,"msg":"slow","ms":9}` + "\n" +
			`{"mem":{"rss_mib":200},"pod":"a","ts":1767225660}` + "\n" + `{"ts":1767225720,"pod":"a","mem":{"rss_mib":2`},
		{name: "JSON after a time", want: twoFDs, in: "2026-01-01T00:00:00Z\tINFO\tstats\t{\"fds\": 10}\n2026-01-01T00:01:00Z\tINFO\tstats\t{\"fds\": 11}\n"},
		{name: "logfmt", want: twoFDs, in: "time=2026-01-01T00:00:00Z level=INFO msg=\"the stats\" fds=10\ntime=\"2026-01-01 00:01:00\" level=WARN fds=11\n"},
		{name: "MemStats", want: "Alloc heap 0=79; Sys memory 0=200", note: `left out "TotalAlloc", "NumGC"`,
			in: "2026/01/01 00:00:00 Alloc = 79 MiB\tTotalAlloc = 900 MiB\tSys = 200 MiB\tNumGC = 6\n"},
		{name: "names of several words", want: "Memory usage memory 0=100; open files fds 0=12", in: "2026-01-01 00:00:00,000 INFO Memory usage: 100 MB, open files: 12\n"},
		{name: "/proc/PID/status", want: "VmRSS memory 0=100 60=200; Threads threads 0=8 60=9", opts: Options{Step: time.Minute},
			in: "State:\tS (sleeping)\nPid:\t77\nVmRSS:\t102400 kB\nThreads:\t8\nVmRSS:\t204800 kB\nThreads:\t9\n"},
		{name: "/metrics", want: "go_goroutines goroutines 0=40 60=41",
			in: "Thu Jan  1 00:00:00 UTC 2026\n# TYPE go_goroutines gauge\ngo_goroutines 40\nhits_total{code=\"200\"} 9\nThu Jan  1 00:01:00 UTC 2026\ngo_goroutines 41\n"},
		{name: "a figure that --series names", want: "queue app:queue 0=7", opts: Options{Series: []string{"queue"}}, in: "ts=1767225600 queue=7\n"},
	}
}
