-- For wrk -t 1: posts the orders of saga.bash. Its arguments are how many responses to wait for,
-- and perhaps a Prefer header. It leaves the counts of 202s, right answers and others in a file.
local ORDER = '{"id":%d,"customer":"customer-%d","sku":"SKU-0000-0042","quantity":3,'
  .. '"cents":12999,"currency":"EUR","address":"221 Example Street, Springfield",'
  .. '"note":"Leave the parcel at the front desk."}'
local head, wanted
local sent, accepted, answered, others = 0, 0, 0, 0

function init(args)
  wanted = tonumber(args[1])
  head = "POST /order HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer token\r\n"
    .. (args[2] and "Prefer: " .. args[2] .. "\r\n" or "")
    .. "Content-Type: application/json\r\nContent-Length: "
end

function request()
  sent = sent + 1
  local body = ORDER:format(sent, sent)
  return head .. #body .. "\r\n\r\n" .. body
end

local function is_right(body)
  local id, result = body:match('^{"id":(%d+),"result":"(%a+)"}$')
  return id and result == (id % 10 == 0 and "compensated" or "shipped")
end

function response(status, _, body)
  if status == 202 then
    accepted = accepted + 1
  elseif status == 200 and is_right(body) then
    answered = answered + 1
  else
    others = others + 1
  end
  if accepted + answered + others == wanted then
    local file = io.open("responses", "w")
    file:write(("%d %d %d\n"):format(accepted, answered, others))
    file:close()
    os.exit(0)
  end
end
