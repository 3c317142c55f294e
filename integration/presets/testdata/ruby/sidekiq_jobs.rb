require "sidekiq"
require "sidekiq/api"

Redis.silence_deprecations = true
Sidekiq.options[:poll_interval_average] = 0.2

# Runs are counted in a file, so that Redis holds only Sidekiq's keys.
class Work
  include Sidekiq::Worker
  sidekiq_options queue: "mail", retry: 2
  sidekiq_retry_in { 1 }

  def perform(kind)
    File.write(File.join(ENV.fetch("RUNS"), kind), ".", mode: "a")
    raise "no" if kind == "fails" || (kind == "retries" && Work.runs(kind) < 2)
  end

  def self.runs(kind) = File.size?(File.join(ENV.fetch("RUNS"), kind)) || 0
end

if $PROGRAM_NAME == __FILE__
  require "timeout"
  require "tmpdir"

  Dir.mktmpdir do |dir|
    ENV["RUNS"] = dir
    want = {"succeeds" => 1, "fails" => 3, "retries" => 2, "delayed" => 1}
    %w[succeeds fails retries].each { |kind| Work.perform_async(kind) }
    Work.perform_in(1, "delayed")
    server = spawn("sidekiq", "-r", File.expand_path(__FILE__), "-q", "mail", out: :err)
    begin
      Timeout.timeout(90) do
        until Sidekiq::DeadSet.new.size == 1 && want.all? { |kind, runs| Work.runs(kind) >= runs }
          # Sidekiq adds seconds at random to each retry.
          Sidekiq::RetrySet.new.each { |job| job.reschedule(Time.now) if job.at > Time.now }
          sleep 0.1
        end
      end
      Sidekiq::ProcessSet.new.each(&:quiet!)
    ensure
      Process.kill("TERM", server)
      Process.wait(server)
    end
    want.each_key { |kind| puts "#{kind} #{Work.runs(kind)}" }
    puts "dead #{Sidekiq::DeadSet.new.flat_map(&:args).join(" ")}"
  end
end
