-- For wrk in `siege`. Each thread has one connection, so a response is to its last request.
-- Of four threads, one sends no key, two send a key, and one also waits for the flow's answer.
-- Those with a key send an order again until it has had a 2xx.
local threads, order, is_open = 0, 0, false
local accepted, wrong

function setup(thread)
  threads = threads + 1
  thread:set("number", threads)
end

function init()
  order = number * 1e8
  accepted, wrong = io.open("accepted." .. number, "w"), io.open("wrong." .. number, "w")
  accepted:setvbuf("line")
  wrong:setvbuf("line")
end

function request()
  local has_key, waits = number % 4 ~= 0, number % 4 == 1
  if not (is_open and has_key) then order = order + 1 end
  is_open = true
  return wrk.format("POST", waits and "/quote" or "/order", {
    Authorization = "Bearer token",
    ["Idempotency-Key"] = has_key and ("%d"):format(order) or nil,
    Prefer = waits and "wait=30" or nil,
  }, ('{"order":%d}'):format(order))
end

function response(status, headers, body)
  local id = status == 202 and body:match('"id":(%d+)')
  if status == 200 and body == ('{"order":%d}'):format(order) then
    id = headers["Content-Location"]:match("/(%d+)-")
  end
  if id then
    accepted:write(("%d %s\n"):format(order, id))
  else
    wrong:write(("%d: %d %s\n"):format(order, status, body))
  end
  is_open = false
end
