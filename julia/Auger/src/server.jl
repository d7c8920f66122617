# The web UI. As in PProf.jl, allocations have a server of their own.

mutable struct Server
    latest::String # what `refresh` shows, which need not be what it serves
    file::String
    host::String
    port::Int
    relative_percentages::Bool
    companion::Union{Probe.Companion,Nothing}
    link::String
end

const SERVER = Server("profile.pb.gz", "", "localhost", 57599, true, nothing, "")
const ALLOCS_SERVER = Server("alloc-profile.pb.gz", "", "localhost", 62261, true, nothing, "")

function stop_server(server::Server)::Nothing
    companion = server.companion
    server.companion = nothing
    companion === nothing || Probe.dismiss(companion)
    return nothing
end

# Settings that fail are not kept.
function start_server(server::Server, file::String, host::String, port::Int, relative_percentages::Bool)::Nothing
    arguments = ["web", "--exit-with-stdin", "--host", host, "--port", string(port)]
    isinteractive() || push!(arguments, "--no-open")
    relative_percentages && push!(arguments, "--relative-percentages")
    companion = Probe.Companion(push!(arguments, file))
    server.link = readline(companion.output)
    isempty(server.link) && error("Auger's web UI did not start: $(last(Probe.dismiss(companion)))")
    write(stderr, read(seekstart(companion.messages)))
    server.file, server.host, server.port, server.relative_percentages = file, host, port, relative_percentages
    server.companion = companion
    return nothing
end

# A running server notices by itself that its file was replaced.
function serve(server::Server, file::String, host::String, port::Int, relative_percentages::Bool)::String
    wanted, companion = (file, host, port, relative_percentages), server.companion
    if companion === nothing || process_exited(companion.process) ||
       wanted != (server.file, server.host, server.port, server.relative_percentages)
        stop_server(server)
        start_server(server, wanted...)
    end
    server.latest = file
    println(stderr, "Auger shows $(basename(file)) at $(server.link)")
    return server.link
end

function refresh(server::Server; file::AbstractString=server.latest, webhost::AbstractString=server.host,
                 webport::Integer=server.port, ui_relative_percentages::Bool=server.relative_percentages)::String
    ispath(file) || throw(ArgumentError("there is no profile $(abspath(file))"))
    return serve(server, abspath(file), String(webhost), Int(webport), ui_relative_percentages)
end

"""
    Auger.refresh(; file, webhost, webport, ui_relative_percentages) -> link

Shows a profile in the web UI: by default the latest, in the same way as before.
"""
refresh(; keywords...)::String = refresh(SERVER; keywords...)

"""
    Auger.kill()

Stops the web UI's servers.
"""
kill()::Nothing = foreach(stop_server, (SERVER, ALLOCS_SERVER))
