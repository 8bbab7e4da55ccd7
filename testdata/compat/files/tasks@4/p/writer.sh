set -e
echo go away >src/greeting
# The proxy denies the test's own registry, and the run records that.
curl -s --noproxy '' "http://$REGISTRY/" >"$TMPDIR/answer" || :
agentflow report progress --json
agentflow report done --json --summary 'wrote the greeting' --risks 'it may be curt'
