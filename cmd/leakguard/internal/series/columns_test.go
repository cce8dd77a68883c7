package series

// columnCases are exports in which only some columns, or rows, are resources.
func columnCases() []readCase {
	const (
		at   = "1767225600"
		mib  = "1048576"
		hash = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcde"
	)
	sockets := func(labels string) string {
		return `{"metric":{"__name__":"container_sockets",` + labels + `},"values":[[` + at + `,"7"]]}`
	}
	return []readCase{
		{name: "traffic in bytes", in: "time,MemUsage,MemPerc,NetIO,BlockIO,PIDs\n" + at + ",100MiB / 1GiB,9.8%,3MB / 1MB,9MB / 0B,8\n",
			want: "MemUsage memory 0=100; PIDs pids 0=8", note: `"NetIO", "BlockIO"`},
		{name: "counters of the heap", in: "time,HeapInuse,TotalAlloc,Mallocs,NumGC,NextGC\n" + at + "," + mib + ",9e9,8e7,12,4e6\n", want: "HeapInuse heap 0=1"},
		{name: "capacity", in: "time,memory.total [MiB],memory.free [MiB],memory.used [MiB]\n" + at + ",900,800,100\n", want: "memory.used [MiB] memory 0=100"},
		{name: "a model's output", in: "time,rss_mib,rss_zscore,memory_forecast_mib\n" + at + ",100,0.3,140\n", want: "rss_mib memory 0=100"},
		{name: "serial numbers", in: "time,job_id,order_number,checksum,api\n" + at + ",6e9,5e6,4e9," + mib + "\n", want: "api memory 0=1", note: "as a guess; --resource"},
		{name: "events of a resource", in: "time,threads,threads_created,goroutinesStarted,heap_gc_runs,go_gc_heap_allocs_bytes,mem_page_ins\n" + at + ",8,900,5e4,12,9e9,4e6\n",
			want: "threads threads 0=8"},
		{name: "bytes beside a share of memory", in: "time,mem_pct,backup_bytes\n" + at + ",40,9e8\n", want: "mem_pct app:mem_pct 0=40"},
		{name: "bytes beside the heap", in: "time,heap_mib,index_size_mib,usage_mib\n" + at + ",1,900,2\n", want: "heap_mib heap 0=1; usage_mib memory 0=2"},
		{name: "bytes stored or moved", in: "time,fds,wal_bytes,upload_mb,bytes_down\n" + at + ",10,9e8,70,8e8\n", want: "fds fds 0=10"},
		{name: "bytes and nothing else", in: "time,cache_bytes\n" + at + "," + mib + "\n", want: "cache_bytes memory 0=1", note: "by the unit alone; --resource"},
		{name: "metrics under any heading", in: "time,host,item,value\n" + at + ",a,mem.rss," + mib + "\n" + at + ",a,net.bytes_recv,9e8\n" + at + ",a,uptime,300\n",
			want: "a memory 0=1", note: `left out "net.bytes_recv", "uptime"`},
		{name: "a heading outranks the cells", in: "time,area,metric,value\n" + at + ",heap,memory_used_mib,1\n" + at + ",heap,memory_max_mib,9\n", want: "memory_used_mib memory 0=1"},
		{name: "allocations that are live", in: "time,live_allocations\n" + at + ",7\n", want: "live_allocations app:live_allocations 0=7"},
		{name: "percent", in: "time,CPUUtilization,MemoryUtilization,NetworkIn\n" + at + ",3,40,9e8\n", want: "MemoryUtilization app:MemoryUtilization 0=40", note: "full at 100"},
		{name: "MB in a cell", in: "Time,api\n" + at + ",104.8576 MB\n", want: "api memory 0=100"},
		{name: "MB in a cell and its name", in: "Time,rss_mb\n" + at + ",100 MB\n", want: "rss_mb memory 0=100"},
		{name: "pods share a gauge", in: "Time,api-1,api-2\n" + at + ",5,6\n", want: "api-1 app:value 0=5; api-2 app:value 0=6"},

		{name: "a host's memory", in: "time,totalMemory,freeMemory,buffersMemory,usedMemory\n" + at + ",8e9,6e9,1e9," + mib + "\n", want: "usedMemory memory 0=1"},
		{name: "phases", in: "stage,seconds,fds\nwarm,0,10\nwarm,1,11\nload,2,12\nload,3,13\nwarm,4,12\nwarm,5,12\nTotal,15,70\n",
			want: "fds fds 0=10 1=11 2=12 3=13 4=12 5=12", note: "phases of one process"},
		{name: "processes sampled in turn", in: "target,seconds,fds\na,0,10\nb,1,11\na,2,12\nb,3,13\n", want: "a fds 0=10 2=12; b fds 1=11 3=13"},
		{name: "one run after another", in: "run,seconds,fds\na,0,10\na,1,90\nb,2,10\nb,3,10\n", want: "a fds 0=10 1=90; b fds 2=10 3=10"},
		{name: "a name and a PID", in: "Process ID,Process Name,time,fds\n7,api," + at + ",1\n8,db," + at + ",2\n9,db," + at + ",3\n", want: "api/7 fds 0=1; db/8 fds 0=2; db/9 fds 0=3"},
		{name: "a job and an address", in: "time,instance,job,fds\n" + at + ",10.0.0.1:80,api,1\n" + at + ",10.0.0.2:80,api,2\n", want: "api/10.0.0.1:80 fds 0=1; api/10.0.0.2:80 fds 0=2"},
		{name: "a date and a time in aligned names", in: "date        time      fds  cpu\n2026-01-01  00:00:00  10   3\n", want: "fds fds 0=10"},
		{name: "date(1) before a figure", in: "time fds\nThu Jan  1 00:00:00 UTC 2026 10\n", want: "fds fds 0=10"},

		{name: "a second time", in: "beginTimeSeconds,endTimeSeconds,value\n" + at + ",1767225660," + mib + "\n", want: "value memory 0=1", note: `left out "endTimeSeconds"`},
		{name: "a time for each metric", in: "cpu_time,cpu,fds_time,fds\n1767225605,0.2," + at + ",10\n,,1767225660,11\n", want: twoFDs},
		{name: "tables side by side", in: "api,,db,\nTime,fds,Time,fds\n" + at + ",1,1767225630,5\n1767225660,2,,\n", want: "api fds fds 0=1 60=2; db fds fds 30=5"},
		{name: "merged cells", in: ",api,,db,\nTime,fds,cpu,fds,cpu\n" + at + ",1,9,2,9\n", want: "api fds fds 0=1; db fds fds 0=2"},
		{name: "pandas' levels", in: "pod,api,db\nmetric,fds,fds\ntime,,\n" + at + ",1,2\n", want: "api fds fds 0=1; db fds fds 0=2"},
		{name: "aligned names", in: "# Elapsed time   CPU (%)   Real (MiB)   Virtual (MiB)\n 0.0  3.0  100.0  900.0\n", want: "Real (MiB) memory 0=100"},
		{name: "R's table", in: `"time" "open fds"` + "\n" + `"1" "2026-01-01 00:00:00" 10` + "\n", want: "open fds fds 0=10"},
		{name: "Kibana", in: "@timestamp per minute,fds\n\"Jan 1, 2026 @ 00:00:00.000\",10\n", want: "fds fds 0=10"},

		{name: "counters by name", in: "Timestamp,CounterName,CounterValue\n" + at + ",memoryRssBytes," + mib + "\n" + at + ",cpuUsageNanoCores,5e6\n",
			want: "memoryRssBytes memory 0=1", note: "cpuUsageNanoCores"},
		{name: "a large count", in: `[{"metric":{"__name__":"consumer_lag"},"values":[[` + at + `,"5000000"]]}]`, want: "consumer_lag app:consumer_lag 0=5000000"},
		{name: "a bare name", in: `[{"metric":{"__name__":"api"},"values":[[` + at + `,"` + mib + `"]]}]`, want: "api memory 0=1", note: "as a guess"},
		{name: "cAdvisor", want: "a/0123456789ab app:container_sockets 0=7; a/1123456789ab app:container_sockets 0=7; b app:container_sockets 0=7",
			in: "[" + sockets(`"pod":"a","name":"`+hash+`"`) + "," + sockets(`"pod":"a","name":"1`+hash[1:]+`"`) + "," + sockets(`"pod":"b","name":"2`+hash[1:]+`"`) + "]"},
	}
}
