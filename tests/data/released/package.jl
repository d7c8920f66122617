# Uses every name and keyword that the Julia package has released.
include(ARGS[1])
using .Auger
import Profile

options = (web=false, webhost="127.0.0.1", webport=0, out="given.pb.gz", from_c=true,
           full_signatures=true, drop_frames="dropped", keep_frames=r"kept",
           ui_relative_percentages=true, sampling_delay=1_000_000, frame_for_type=false,
           heap=false, wall=false)
assignments = [:($name = $value) for (name, value) in pairs(options)]

# One recording is enough, since the two macros share their options.
@assert Symbol("@auger") in names(Auger)
@macroexpand @auger web=false 1
result = @eval Auger.@profile $(assignments...) begin
    Auger.pause()
    Auger.resume()
    (Auger.@region "task" 1) + (Auger.@region all_threads=true "threads" 2)
end
@assert result isa Auger.Result && result.value == 3 && isfile(result.file)

Profile.@profile while Profile.len_data() == 0
    sum(rand(1000))
end
@assert hasmethod(Auger.pprof, Tuple{})
@assert isfile(Auger.pprof(Profile.retrieve()...; options...))

Profile.Allocs.@profile sample_rate=1 global block = zeros(100)
@assert hasmethod(Auger.Allocs.pprof, Tuple{})
@assert isfile(Auger.Allocs.pprof(Profile.Allocs.fetch(); sample_rate=1, options...))

link = Auger.refresh(; result.file, options.webhost, options.webport, options.ui_relative_percentages)
@assert startswith(link, "http://")
Auger.kill()
