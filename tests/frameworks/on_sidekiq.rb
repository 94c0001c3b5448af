# The Sidekiq adapter. run.py describes the protocol.
require "sidekiq/cli" if ARGV == ["work"]
require "sidekiq"
require "sidekiq/api"

Redis.silence_deprecations = true
Sidekiq.redis = { url: "redis://127.0.0.1:#{ENV.fetch("PORT")}" }
Sidekiq.options[:poll_interval_average] = 0.5

QUEUES = %w[high default low].freeze

class Job
  include Sidekiq::Worker
  sidekiq_options retry: 1
  sidekiq_retry_in { 1 }

  def perform(name)
    first_try = !File.read("ledger").split.include?(name)
    File.write("ledger", "#{name} #{Time.now.to_f}\n", mode: "a")
    sleep 0.02 while File.exist?("hold")
    raise "first try of #{name}" if name.start_with?("flaky") && first_try

    # Sidekiq keeps no results, so the job stores its own, as applications do.
    Sidekiq.redis { |redis| redis.hset("results", name, name.upcase) }
  end
end

def enqueue(name)
  kind = name.split("-").first
  job = Job.set(queue: QUEUES.include?(kind) ? kind : "default")
  kind == "delayed" ? job.perform_in(2, name) : job.perform_async(name)
end

def collect(names)
  sleep 0.05 until Sidekiq.redis { |redis| redis.hmget("results", *names) } == names.map(&:upcase)
  stats = Sidekiq::Stats.new
  unfinished = stats.enqueued + stats.scheduled_size + stats.retry_size + stats.dead_size
  abort "#{unfinished} jobs are left" unless unfinished.zero?
end

def work
  cli = Sidekiq::CLI.instance
  cli.parse(["--require", __FILE__, "--concurrency", "1", *QUEUES.flat_map { |queue| ["--queue", queue] }])
  cli.run(boot_app: false)
end

def serve_as_client
  $stdout.sync = true
  $stdin.each_line do |line|
    verb, *names = line.split
    verb == "enqueue" ? names.each { |name| enqueue(name) } : collect(names)
    puts "ok"
  end
end

ARGV == ["work"] ? work : serve_as_client
