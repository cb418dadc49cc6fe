variable"n"{default=1}
locals{
a=1 # one
long_name="é" // two
	  list=[-1,var.n-1,var.n - -1, !true,(-1),]
b={for k,v in[1]:k=>-v...}
c=var . n [0] [*] /* three */
/* four
   */ d=true?-1:2

call=merge({
x=1
a.b=2
},{ })
nested=[[
1
]
]
text=<<-EOT
	  ${var.n +1} %{if true}a%{endif}
	  EOT
more="${ {a=1}.a }${~ var.n ~}"
}
