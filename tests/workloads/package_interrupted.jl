# Each line that it prints asks the test to do something.
include("package_work.jl")
solve(0)
using Auger

ask(text) = (println(text); flush(stdout))

@assert (@auger webport = 0 heavy(0.05)) > 1
ask(Auger.refresh())
readline()
@auger webport = 0 light(0.05)
ask(Auger.refresh())
readline()
Auger.@profile out = "other" solve(1)
@assert (try Auger.refresh(file="missing") catch problem problem end) isa ArgumentError
@assert (try Auger.refresh(webport=-1) catch problem problem end) isa ErrorException
ask(Auger.refresh(webhost="127.0.0.2", ui_relative_percentages=false))
readline()
Auger.kill()
ask("killed")
readline()
Auger.refresh()

Base.exit_on_sigint(false)
try
    Auger.@profile out = "caught" (burn(0.1); ask("interrupt"); sleep(600))
catch problem
    ask(typeof(problem))
end
Base.exit_on_sigint(true)
Auger.@profile out = "exited" (burn(0.1); ask("end"); sleep(600))
