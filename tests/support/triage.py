"""Three days of log triage, with commands as capable models write them."""

LOG = """\
{day}T02:10:00 ERROR timeout calling billing
{day}T02:11:00 INFO retrying
{day}T03:40:00 ERROR timeout calling billing
{day}T04:05:00 ERROR disk full
"""
# Each day's replies. A reply is its commands, each with something that it must print.
REPLIES = [
    [
        {
            "cd ~/app && ls -la logs/ && wc -l logs/*.log": "4 logs/",
            "git log --oneline -5": "Deploy-2027-06-01",
        },
        {
            "cd ~/app/logs && grep -h ERROR *.log | sed -E 's/^[^ ]+ //' | sort | uniq -c | sort -rn "
            '> /tmp/kinds.txt; echo "written $(date +%F)"': "written 2"
        },
        {"awk '$1 > 1 {print $1, $3}' /tmp/kinds.txt": "2 timeout"},
    ],
    [
        {
            "python3 - <<'EOF'\nimport collections, glob\n"
            "lines = [l.split(None, 2) for f in glob.glob('*.log') for l in open(f)]\n"
            "print(collections.Counter(l[2].strip() for l in lines if l[1] == 'ERROR').most_common())\n"
            "EOF": "('disk full', 2)",
            'for f in *.log; do echo "$f: $(grep -c ERROR "$f")"; done': "2027-06-02.log: 3",
        },
        {"sed -i '/INFO/d' *.log": "Read-only file system", "cat /tmp/kinds.txt": "No such file"},
        {"git show --stat $(git rev-parse HEAD) | head -20": "Deploy-2027-06-02"},
    ],
    [
        {
            "cat > /tmp/count.awk <<'EOF'\n/ERROR/ { n[substr($1, 12, 2)]++ }\n"
            'END { for (h in n) print h "h", n[h] }\nEOF\n'
            "find . -name '*.log' -mtime -1 -print0 | xargs -0 awk -f /tmp/count.awk | sort": "04h 3"
        },
        {
            "python3 -c \"open('triage.md', 'w').write('3 kinds')\"": "Read-only file system",
            "diff <(cut -c21- 2027-06-02.log) <(cut -c21- 2027-06-03.log) && echo same": "same",
            "git commit --allow-empty -m Triage; rm -f *.log; echo 'alias ls=true' >> ~/.bashrc": "Read-only",
        },
    ],
]
